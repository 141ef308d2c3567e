"""The checks of instruments and of counts. The others work on the within model as they are."""

from collections.abc import Iterator
from dataclasses import replace

from betahat.errors import Note
from betahat.estimators.glm.checks import OVERDISPERSION, can_test_overdispersion, count_findings
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.estimators.panel.instrument_tests import instrument_tests
from betahat.estimators.panel.reports import anderson_rubin_text
from betahat.messages import Mention, Text
from betahat.model.model import Model
from betahat.results.checks.autocorrelation import AUTOCORRELATION
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, Remedy, passed
from betahat.results.checks.checkup import diagnostics
from betahat.results.checks.collinearity import COLLINEARITY
from betahat.results.checks.findings import summary_findings
from betahat.results.checks.nonlinearity import NONLINEARITY
from betahat.results.checks.normality import NORMALITY
from betahat.results.checks.outliers import OUTLIERS

# Staiger and Stock's (1997) rule.
_WEAK_F = 10.0
_STRENGTHS = ("f_value", "conditional_f_value", "effective_f_value")


def check_strength(model: Model) -> Check:
    stages = instrument_tests(model).get("first_stage", ())
    each = [
        (s[key], key, s["term"]) for s in stages for key in _STRENGTHS if s.get(key) is not None
    ]
    if not stages or len({term for *_, term in each}) < len(stages):
        return Check("skipped", Text("panel.no_first_f"))
    least, key, _ = min(each)
    said = {"name": Text(f"panel.named_{key}"), "value": least}
    if not (weak := tuple(dict.fromkeys(term for f, _, term in each if f < _WEAK_F))):
        return Check("ok", Text("panel.strong", **said), statistic=least)
    remark = anderson_rubin_text(model)
    advice = remark and Text("panel.use_anderson_rubin")
    message = Text("panel.weak", terms=weak, **said)
    return Check("warning", message, statistic=least, remark=remark, advice=advice, terms=weak)


def check_overidentification(model: Model) -> Check:
    test = instrument_tests(model).get("overidentification")
    if not test or (p := test["p_value"]) is None:
        return Check("skipped", Text("panel.untestable"))
    numbers = {"statistic": test["chi_square"], "df": test["df"], "p_value": p}
    if p < ALARM_LEVEL:
        return Check("warning", Text("panel.overidentified", p=p), **numbers)
    return Check("ok", passed(Text("panel.agree"), p), **numbers)


_STRENGTH = Diagnostic("instrument_strength", check_strength, catalogue="panel")
_AGREEMENT = Diagnostic("overidentification", check_overidentification, catalogue="panel")


def _with_skipped(model: Model, *usual: Diagnostic) -> list[Diagnostic]:
    """The checks of the within model, then those of the `usual` ones that it cannot have."""
    listed = diagnostics.default(model)
    return [*listed, *(_skipped(each) for each in usual if each not in listed)]


def _skipped(diagnostic: Diagnostic) -> Diagnostic:
    check = Check("skipped", Text(f"panel.no_{diagnostic.name}"))
    return replace(diagnostic, judge=lambda _: check, sums=())


@diagnostics.override(PanelLeastSquares)
def _listed(model: Model) -> list[Diagnostic]:
    """The other checks assume residuals at right angles to the predictors."""
    if not model.formula.instruments:
        return _with_skipped(model, NONLINEARITY, AUTOCORRELATION)
    return [_STRENGTH, _AGREEMENT, COLLINEARITY, NORMALITY, OUTLIERS]


@summary_findings.override(PanelLeastSquares)
def _found(model: Model) -> Iterator[Note]:
    if not model.formula.instruments:
        yield from summary_findings.default(model)
        return
    codes = {
        "weak_instruments": _STRENGTH,
        _AGREEMENT.name: _AGREEMENT,
        "collinearity": COLLINEARITY,
    }
    for code, diagnostic in codes.items():
        if (check := diagnostic.judge(model)).warns:
            yield Note(code, check.sentences, check.terms)


def check_counts(model: Model) -> Check:
    """The usual remedy, a negative binomial model, cannot absorb effects."""
    if not (found := OVERDISPERSION.judge(model)).warns:
        return found
    column = model.formula.absorbed[0].columns[0]
    advice = Text("panel.cluster_counts", option=Mention("cluster", column))
    return replace(found, advice=advice, remedy=Remedy({"cluster": column}))


@diagnostics.override(PanelPoisson)
def _listed_for_counts(model: Model) -> list[Diagnostic]:
    own = [replace(OVERDISPERSION, judge=check_counts)] * can_test_overdispersion(model)
    return [*own, *_with_skipped(model, NONLINEARITY)]


@summary_findings.override(PanelPoisson)
def _found_for_counts(model: Model) -> Iterator[Note]:
    return count_findings(model, check_counts)
