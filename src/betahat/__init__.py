"""Regression with its full statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError as BetahatError
from betahat.errors import Note as Note
from betahat.version import __version__ as __version__

if TYPE_CHECKING:
    from betahat.api.comparison import compare as compare
    from betahat.api.description import describe as describe
    from betahat.api.fit import fit as fit
    from betahat.api.fit import load as load
    from betahat.api.fit import ols as ols
    from betahat.api.from_sklearn import from_sklearn as from_sklearn
    from betahat.api.groups import ols_by as ols_by
    from betahat.api.improvement import improve as improve
    from betahat.api.mediation import mediate as mediate
    from betahat.api.mediation import moderate as moderate
    from betahat.api.selection import select as select
    from betahat.api.suggestion import suggest as suggest
    from betahat.api.survey import correlate as correlate
    from betahat.api.survey import loadings as loadings
    from betahat.api.survey import reliability as reliability
    from betahat.api.survey import table1 as table1
    from betahat.api.validation import validate as validate
    from betahat.demo import demo_data as demo_data
    from betahat.demo import demo_survey as demo_survey
    from betahat.results.fit import Fit as Fit
    from betahat.results.reporting import report as report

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
    __all__ = ["BetahatError", "Note", "__version__", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'betahat' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(f"betahat.{_HOMES[name]}"), name)
        import_module("betahat.api.commands").spell_out_options(found)
        return found

    def __dir__() -> list[str]:
        return __all__
