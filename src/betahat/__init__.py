"""Regression with its full statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError, Note
from betahat.version import __version__

if TYPE_CHECKING:
    from betahat.api.comparison import compare
    from betahat.api.description import describe
    from betahat.api.fit import fit, load, ols
    from betahat.api.from_sklearn import from_sklearn
    from betahat.api.groups import ols_by
    from betahat.api.improvement import improve
    from betahat.api.mediation import mediate, moderate
    from betahat.api.selection import select
    from betahat.api.suggestion import suggest
    from betahat.api.survey import correlate, loadings, reliability, table1
    from betahat.api.validation import validate
    from betahat.demo import demo_data, demo_survey
    from betahat.results.fit import Fit
    from betahat.results.reporting import report

__all__ = [
    "BetahatError",
    "Fit",
    "Note",
    "__version__",
    "compare",
    "correlate",
    "demo_data",
    "demo_survey",
    "describe",
    "fit",
    "from_sklearn",
    "improve",
    "load",
    "loadings",
    "mediate",
    "moderate",
    "ols",
    "ols_by",
    "reliability",
    "report",
    "select",
    "suggest",
    "table1",
    "validate",
]

# Each name is imported when it is first used, so that a fit pays for no other feature.
_HOMES = {
    "Fit": "results.fit",
    "compare": "api.comparison",
    "correlate": "api.survey",
    "demo_data": "demo",
    "demo_survey": "demo",
    "describe": "api.description",
    "fit": "api.fit",
    "from_sklearn": "api.from_sklearn",
    "improve": "api.improvement",
    "load": "api.fit",
    "loadings": "api.survey",
    "mediate": "api.mediation",
    "moderate": "api.mediation",
    "ols": "api.fit",
    "ols_by": "api.groups",
    "reliability": "api.survey",
    "report": "results.reporting",
    "select": "api.selection",
    "suggest": "api.suggestion",
    "table1": "api.survey",
    "validate": "api.validation",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'betahat' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(f"betahat.{_HOMES[name]}"), name)
        import_module("betahat.api.commands").spell_out_options(found)
        return found

    def __dir__() -> list[str]:
        return __all__
