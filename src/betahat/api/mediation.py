"""`moderate` and `mediate`: when an effect holds, and by what way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from betahat.analyses.mediation.effects import mediated
from betahat.analyses.mediation.options import MediationOptions
from betahat.analyses.mediation.paths import PathModel
from betahat.analyses.mediation.result import Mediation
from betahat.analyses.moderation.moderating import moderated
from betahat.analyses.moderation.options import ModerationOptions
from betahat.analyses.moderation.result import Moderation
from betahat.api.comparison import with_block
from betahat.api.inputs import Job, prepare
from betahat.design.endogenous import with_instrumented
from betahat.design.kinds import compared
from betahat.design.recipe import Recipe
from betahat.errors import FormulaError, OptionError, ResponseError
from betahat.estimators.ols import LeastSquares
from betahat.formula import Chain, Formula, Name, Term, Variable, quote
from betahat.formula.functions import function_of
from betahat.inference.settings import loosely
from betahat.keywords import FitKeywords
from betahat.messages import Mention, Text
from betahat.model.estimator import unavailable
from betahat.model.learning import lacking_margin
from betahat.options import changed, options_of
from betahat.passes.rows import Rows

MAX_PARALLEL, MAX_SERIAL = 10, 6
Values = float | str | Sequence[float | str] | None


def moderate(
    formula: str,
    data: Any,
    *,
    cause: str | None = None,
    moderator: str | None = None,
    center: bool = False,
    at: Values = None,
    **options: Unpack[FitKeywords],
) -> Moderation:
    """Test whether the effect of `cause` depends on `moderator`, and say where it is significant.

    The formula's other terms are the controls. The interaction is added if the formula lacks it;
    with one interaction in the formula, `cause` and `moderator` are by default its two parts.
    """
    own = ModerationOptions.of({"cause": cause, "moderator": moderator, "center": center, "at": at})
    job = prepare("moderate", [formula], data, options, **changed(vars(own), options_of(type(own))))
    given = job.bind(formula).formula
    names = [own.cause, own.moderator]
    if None in names:
        known = [_variable(given, name) for name in names if name]
        pairs = [t.variables for t in given.terms if len(t.variables) == 2]
        pairs = [pair for pair in pairs if all(variable in pair for variable in known)]
        if len(pairs) != 1:
            raise OptionError(Text("moderation.needs_roles"))
        others = (variable.text for variable in pairs[0] if variable not in known)
        names = [name or next(others) for name in names]
    recipe, pair = _with_variables(job, formula, [*map(str, names)])
    if own.center:
        centered = _centered(recipe, pair)
        recipe, pair = _with_variables(
            job, _rewritten(recipe.formula, centered), [centered.get(v, v).text for v in pair]
        )
    first, second = pair
    if (product := Term((first, second))) not in recipe.formula.terms:
        recipe = job.bind(_with_product(recipe, product))
    if not recipe.formula.has_constant:
        raise FormulaError(Text("mediation.needs_intercept"))
    return Moderation(moderated(Rows.of(job.data, recipe), first, second, own.at), job.origin)


def mediate(
    formula: str,
    data: Any,
    *,
    cause: str | None = None,
    mediator: str | Sequence[str] | None = None,
    serial: bool = False,
    moderator: str | None = None,
    moderates: str | None = None,
    center: bool = False,
    at: Values = None,
    resamples: int = 5000,
    seed: int = 0,
    **options: Unpack[FitKeywords],
) -> Mediation:
    """Split the effect of `cause` into a direct part and parts that run through mediators.

    The formula is the outcome's model, and its other terms are covariates in every equation.
    """
    roles = {"cause": cause, "mediator": mediator, "serial": serial, "moderator": moderator}
    probing = {"moderates": moderates, "center": center, "at": at}
    own = MediationOptions.of(roles | probing | {"resamples": resamples, "seed": seed})
    if not (own.cause and own.mediator):
        raise OptionError(Text("mediation.needs_roles"))
    if len(own.mediator) > (MAX_SERIAL if own.serial else MAX_PARALLEL):
        limits = {"parallel": MAX_PARALLEL, "serial": MAX_SERIAL}
        raise OptionError(Text("mediation.too_many", **limits), "mediator")
    for name in probing:
        if getattr(own, name) and not own.moderator:
            raise OptionError(Text("mediation.needs_moderator", option=Mention(name)))
    job = prepare("mediate", [formula], data, options, **changed(vars(own), options_of(type(own))))
    names = [own.cause, *own.mediator, *filter(None, [own.moderator])]
    try:
        recipe, (first, *mediators) = _with_variables(job, formula, names)
    except ResponseError:
        raise ResponseError(Text("mediation.needs_numbers")) from None
    _require_plain_regression(recipe)
    second, path = mediators.pop() if own.moderator else None, own.moderates
    if second and not path:
        if not any(Term((each, second)) in recipe.formula.terms for each in mediators):
            raise OptionError(Text("mediation.needs_path", name=second.text))
        path = "b"
    if own.center and second:
        centered = _centered(recipe, [second, *([first] if path == "a" else mediators)])
        formula = _rewritten(job.bind(formula).formula, centered)
        names = [centered.get(v, v).text for v in (first, *mediators, second)]
        recipe, (first, *mediators, second) = _with_variables(job, formula, names)
    is_serial = own.serial and len(mediators) > 1
    outcome = recipe.formula.response
    paths = PathModel(first, (*mediators,), outcome, recipe.ties, is_serial, second, path or "a")
    stated = job.bind(formula).formula if second else recipe.formula
    found = mediated(Rows.of(job.data, recipe), stated, paths, own.at, own.resamples, own.seed)
    return Mediation(found, job.origin)


def _variable(formula: Formula, name: str) -> Variable | None:
    """By its text, or by its column: `stress` finds `center(stress)`."""
    found = [v for v in formula.variables if loosely(v.text) == loosely(name)]
    own = [v for v in formula.variables if [*map(loosely, v.expression.columns)] == [loosely(name)]]
    multiplied = {v for term in formula.terms if len(term.variables) > 1 for v in term.variables}
    found += [v for v in own if v in multiplied] + [v for v in own if _stands_for_its_column(v)]
    return next((v for v in found if v.expression.columns == (name,)), found[0] if found else None)


def _stands_for_its_column(variable: Variable) -> bool:
    """A logarithm does. A square or a group such as `age > 40` is a further term beside it."""
    parts = list(variable.expression.walk())
    has_power = any(isinstance(part, Chain) and "**" in part.operators for part in parts)
    is_repeated = sum(isinstance(part, Name) for part in parts) > 1
    return not (has_power or is_repeated or any(map(compared, parts)))


def _with_variables(job: Job, formula: str, names: Sequence[str]) -> tuple[Recipe, list[Variable]]:
    """The recipe in which each of these variables has a term of its own."""
    recipe, variables = job.bind(formula), []
    for name in names:
        variable = _variable(recipe.formula, name)
        if variable is None or Term((variable,)) not in recipe.formula.terms:
            text = quote(name) if name in job.data.source.names else name
            block = f"+ {variable.text if variable else text}"
            recipe = job.bind(with_block(recipe.formula.text, block))
            variable = _variable(recipe.formula, name)
        if variable is None:
            raise OptionError(Text("moderation.needs_column", name=name))
        if variable in variables:
            raise OptionError(Text("moderation.same_variable", name=name))
        variables.append(variable)
    return recipe, variables


def _with_product(recipe: Recipe, product: Term) -> str:
    """The product of an instrumented variable is instrumented too."""
    formula = recipe.formula
    if not formula.instruments:
        return with_block(formula.text, f"+ {product.text}")
    terms = (*formula.exogenous, product, *formula.instrumented)
    return with_instrumented(replace(formula, terms=terms), recipe.columns).expanded


def _centered(recipe: Recipe, variables: Sequence[Variable]) -> dict[Variable, Variable]:
    """How each is written once it is centered, unless it has levels or is centered already."""
    plain = [
        v for v in variables if v in recipe.numerics and not function_of(v.expression).rescales
    ]
    formula, codes = recipe.formula, {v.code for v in plain}
    held = replace(formula, terms=(*formula.terms, *formula.instruments, *formula.absorbed))
    if found := lacking_margin(held, codes):
        raise OptionError(Text("moderation.cannot_center", **found), "center")
    return {v: replace(v, text=f"center({v.text})") for v in plain}


def _rewritten(formula: Formula, variables: Mapping[Variable, Variable]) -> str:
    def rewritten(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(Term(tuple(variables.get(v, v) for v in term.variables)) for term in terms)

    parts = ("terms", "instrumented", "instruments")
    changes: dict[str, Any] = {part: rewritten(getattr(formula, part)) for part in parts}
    return replace(formula, **changes).expanded


def _require_plain_regression(recipe: Recipe) -> None:
    if type(recipe.estimator) is not LeastSquares:
        raise unavailable(recipe, Text("mediation.what"), Text("mediation.instead"))
    if not recipe.formula.intercept:
        raise FormulaError(Text("mediation.needs_intercept"))
    if not isinstance(recipe.options.cluster, str | None):
        raise OptionError(Text("mediation.one_cluster"))
    for name, value in (("standardize", True), ("missing", "impute"), ("vcov", "HAC")):
        if getattr(recipe.options, name) == value:
            raise OptionError(Text("mediation.not_with", option=Mention(name, value)))
