"""The usual checks guard standard errors and tests, and a penalized fit has neither."""

from collections.abc import Iterator

from betahat.errors import Note
from betahat.estimators.penalized import Penalized
from betahat.model.model import Model
from betahat.results.checks.check import Diagnostic
from betahat.results.checks.checkup import diagnostics
from betahat.results.checks.findings import summary_findings


@diagnostics.override(Penalized)
def _none(model: Model) -> list[Diagnostic]:
    return []


@summary_findings.override(Penalized)
def _nothing(model: Model) -> Iterator[Note]:
    return iter(())
