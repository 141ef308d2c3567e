"""The checks that a model has, made in one shared pass over its rows."""

from dataclasses import replace

from betahat.errors import Note
from betahat.inference.estimates import has_errors
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model, once
from betahat.passes.threads import steady_blas
from betahat.results.checks.autocorrelation import AUTOCORRELATION
from betahat.results.checks.check import (
    Check,
    Diagnostic,
    gather,
    has_plain_residuals,
    has_robust_errors,
    obstacle,
)
from betahat.results.checks.collinearity import COLLINEARITY
from betahat.results.checks.equal_variance import with_equal_variance
from betahat.results.checks.fragility import FRAGILITY
from betahat.results.checks.heteroskedasticity import HETEROSKEDASTICITY
from betahat.results.checks.influence import INFLUENCE
from betahat.results.checks.nonlinearity import NONLINEARITY
from betahat.results.checks.normality import NORMALITY
from betahat.results.checks.outliers import OUTLIERS


@overridable("checks")
def diagnostics(model: Model) -> list[Diagnostic]:
    """The checks whose assumptions this kind of model meets, in the order of their table.

    They guard standard errors and tests, so a model without those has none.
    """
    if not has_errors(model):
        return []
    has_scores, is_plain = model.estimate.has_scores, has_plain_residuals(model)
    is_normal = has_scores and model.estimate.has_normal_errors
    applies = {
        COLLINEARITY: True,
        HETEROSKEDASTICITY: is_normal,
        NONLINEARITY: is_plain,
        NORMALITY: is_normal,
        AUTOCORRELATION: is_normal and is_plain,
        OUTLIERS: is_normal,
        INFLUENCE: has_scores,
        FRAGILITY: has_scores,
    }
    return [diagnostic for diagnostic in applies if applies[diagnostic]]


@once
def checkup(model: Model) -> dict[str, Check]:
    """Each check by its name. One that needs residuals which the model lacks is skipped."""
    listed = diagnostics(model)
    with steady_blas(model.design.width):
        if reason := obstacle(model):
            return {d.name: Check("skipped", reason) if d.sums else d.judge(model) for d in listed}
        gather(model, [sums for diagnostic in listed for sums in diagnostic.sums])
        checks = {diagnostic.name: diagnostic.judge(model) for diagnostic in listed}
        doubted = [d for d in listed if d.assumes_one_variance and checks[d.name].warns]
        for name in _due_to_unequal_variance(model, doubted):
            message = Text(f"checks.{name}_from_variance")
            checks[name] = replace(
                checks[name], verdict="ok", message=message, advice=None, remedy=None
            )
    return checks


def warnings(model: Model) -> list[Note]:
    """A note for each check that failed, with the check's name as its code."""
    return [Note(name, c.sentences, c.terms) for name, c in checkup(model).items() if c.warns]


def _due_to_unequal_variance(model: Model, doubted: list[Diagnostic]) -> list[str]:
    """The warnings whose only cause is one that the robust errors already allow for."""
    if not (doubted and has_robust_errors(model) and model.estimate.has_normal_errors):
        return []
    equal = with_equal_variance(model, [sums for each in doubted for sums in each.sums])
    return [each.name for each in doubted if equal and not each.judge(equal).warns]
