"""Models of the same rows, each against the one before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from betahat.analyses.compare.blocks import r_squared_change
from betahat.analyses.compare.nesting import change_test, information_criteria
from betahat.analyses.validate.evaluation import fit_each, scheme_notes
from betahat.analyses.validate.folds import SplitFit, with_intervals
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Difference, Errors, measure_of
from betahat.analyses.validate.scoring import HeldOutScores, score
from betahat.analyses.validate.splits import Splits, plan, trend_width
from betahat.data.blocks import Kind
from betahat.design.frame import Frame
from betahat.design.recipe import Recipe
from betahat.errors import DataError, Note
from betahat.inference.estimates import FTest, statistics
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.scale import ResponseScale, measured, response_scale
from betahat.passes.engine import Dataset
from betahat.passes.rows import Rows
from betahat.results.reports.side_by_side import by_model


@dataclass(frozen=True, eq=False)
class ComparedModel:
    """A model's row in a comparison. A figure that is not comparable is NaN or `None`."""

    model: Model
    aic: float
    bic: float
    r_squared_change: float
    test: FTest | None
    errors: Errors
    """Cross-validated."""
    difference: Difference | None


@dataclass(frozen=True, eq=False)
class ModelComparison:
    entries: tuple[ComparedModel, ...]
    scheme: Scheme
    splits: int
    """0 if the rows were too few for folds, or not the same for all."""
    notes: tuple[Note, ...]

    @property
    def measure(self) -> str:
        return measure_of(self.entries[0].model.estimate)

    @property
    def score_keys(self) -> list[str]:
        """The cross-validated scores that are shown."""
        keys = (
            key for entry in self.entries if entry.errors.count for key in entry.errors.content()
        )
        usual = ("mae",) if self.measure == "rmse" else keys
        return list(dict.fromkeys([self.measure, *usual]))

    @property
    def has_r_squared(self) -> bool:
        return any("r_squared" in statistics(entry.model).listed() for entry in self.entries)

    @property
    def is_chi_square(self) -> bool:
        """Whether the tests are by chi-square, not by F."""
        tested = [entry.test.is_chi_square for entry in self.entries if entry.test]
        return all(tested) if tested else math.isinf(self.entries[-1].model.covariance.df)

    def test_content(self, test: FTest | None) -> dict[str, float | None]:
        """A test's numbers by their names in JSON."""
        if self.is_chi_square:
            name, value, keys = "chi_square", "chi_square", ["df", "p_value"]
        else:
            name, value, keys = "f_change", "f_value", ["df", "df_resid", "p_value"]
        names = {value: name} | {key: f"{name}_{key}" for key in keys}
        return {name: getattr(test, key, None) for key, name in names.items()}


def compare_recipes(data: Dataset, recipes: Sequence[Recipe], scheme: Scheme) -> ModelComparison:
    recipes, refitted = _comparable(_on_shared_rows(recipes))
    each = [Rows.of(data, recipe) for recipe in recipes]
    scheme = scheme.suited_to(*each)
    models, shared, set_aside = _fit_to_same_rows(each)
    responses = [model.formula.response for model in models]
    is_mixed = len(set(responses)) > 1
    has_one_unit = len({measured(model.formula) for model in models}) == 1
    is_converted = is_mixed and has_one_unit
    neighbours = pairwise(range(len(models)))
    pairs = [(a, b) for a, b in neighbours if has_one_unit or responses[a] == responses[b]]
    # The rows that a model's terms separate are the evidence for those terms, so the others keep
    # them. Scores would then be of different rows.
    is_separated = not _are_same([model.training_rows for model in models])
    held_out, remarks = (
        (None, [Note("separated_rows", Text("panel.compared_separated"))])
        if is_separated
        else _cross_validate(models, scheme, pairs, original=is_converted)
    )
    shifts = [math.nan if is_mixed else 0.0] * len(models)
    if is_converted:
        shifts = [-2 * _log_jacobian(model) for model in models]
    # Where one model's criteria count the residuals' variance, all must.
    entries, counted = [], any(model.estimate.variance_parameters for model in models)
    estimates = [model.estimate for model in models]
    uncounted = [counted and e.has_normal_errors and not e.variance_parameters for e in estimates]
    for i, (model, shift, more) in enumerate(zip(models, shifts, uncounted, strict=True)):
        own, errors, difference = statistics(model), Errors(), None
        if is_separated and model.nobs < shared.tally().used:
            own = information_criteria(model, shared)
        if held_out is not None:
            scores = held_out.scores[i]
            errors = (scores.original if is_converted else None) or scores.errors
            difference = held_out.difference(i - 1, i) if (i - 1, i) in pairs else None
        change = r_squared_change(models[i - 1], model) if i else math.nan
        test = change_test(models[i - 1], model) if i else None
        criteria = own["aic"] + shift + 2 * more, own["bic"] + shift + math.log(model.nobs) * more
        entries.append(ComparedModel(model, *criteria, change, test, errors, difference))
    if any(uncounted):
        remarks.append(Note("criteria_aligned", Text("mixed.criteria_aligned")))
    if is_mixed:
        key = "responses_converted" if has_one_unit else "responses_unrelated"
        text = Text(f"validation.{key}", name=measured(models[0].formula))
        if has_one_unit and any(map(math.isnan, shifts)):
            text = Text("validation.root_of_zero", converted=text)
        remarks.insert(0, Note("different_responses", text))
    notes = (*notes_by_model([model.notes for model in models]), *refitted, *set_aside, *remarks)
    return ModelComparison(tuple(entries), scheme, len(held_out.splits) if held_out else 0, notes)


def _comparable(recipes: Sequence[Recipe]) -> tuple[Sequence[Recipe], list[Note]]:
    """Restricted likelihoods compare only where the response and the coefficients are the same."""
    kinds = {
        (r.estimator, r.formula.response, r.formula.intercept, r.formula.terms) for r in recipes
    }
    if len(kinds) == 1 or all(r.estimator.comparable() == r.estimator for r in recipes):
        return recipes, []
    refitted = [replace(r, estimator=r.estimator.comparable()) for r in recipes]
    return refitted, [Note("refitted_by_ml", Text("mixed.refitted"))]


def _on_shared_rows(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Each recipe reads the columns of all, and loses the rows that any of them loses."""
    read = [column for recipe in recipes for column in recipe.columns.values()]
    # A column that one model takes as levels and another as numbers is read as numbers.
    columns = {c.name: c for c in read} | {c.name: c for c in read if c.kind is not Kind.TEXT}
    # Value labels serve as both, where their codes alone would turn a factor into a trend.
    columns |= {c.name: c for c in read if c.codes}
    for own in (c for c in read if c.omitted):
        kept = tuple(code for code in columns[own.name].kept if code in own.kept)
        columns[own.name] = replace(columns[own.name], kept=kept)
    needed = (n for recipe in recipes for n in recipe.required if n not in recipe.fillable)
    complete = tuple(dict.fromkeys(needed))
    return [replace(recipe, columns=columns, complete=complete) for recipe in recipes]


def _fit_to_same_rows(each: Sequence[Rows]) -> tuple[list[Model], Rows, list[Note]]:
    """Rows that one estimator sets aside, such as singletons, are left out of all the models."""
    shared, usable = each, [rows.estimator.usable_rows(rows) for rows in each]
    counts = []
    while not _are_same(usable):
        counts.append(max(rows.tally().used for rows in usable))
        rules = dict.fromkeys(rule for rows in usable for rule in rows.screen.usable)
        shared = [reduce(Rows.only, rules, rows) for rows in each]
        usable = [rows.estimator.usable_rows(rows) for rows in shared]
    lost = counts[0] - usable[0].tally().used if counts else 0
    notes = [Note("set_aside", Text("validation.set_aside", count=lost))] * bool(lost)
    return list(map(fit_rows, shared)), usable[0], notes


def _are_same(each: Sequence[Rows]) -> bool:
    """For rows that differ at most in those that were set aside."""
    if not any(rows.screen.usable for rows in each):
        return True
    return len({rows.positions().tobytes() for rows in each}) == 1


def _cross_validate(
    models: Sequence[Model], scheme: Scheme, pairs: Sequence[tuple[int, int]], *, original: bool
) -> tuple[HeldOutScores | None, list[Note]]:
    """If the rows are too few for folds, the comparison goes on without them."""
    rows, widest = models[0].training_rows, max(models, key=lambda model: model.design.width)
    # In time, the first period must be long enough for the widest model and for the widest trend.
    curved = max((widest, *models), key=lambda model: trend_width(model.design, scheme.time))
    plans = (plan(m.training_rows, scheme, m.tally) for m in dict.fromkeys([widest, curved]))
    try:
        splits = max(plans, key=lambda splits: splits.training(0).sum())
        fits = [_as_they_predict(model, splits, original=original) for model in models]
        held_out = score(rows, splits, fits, pairs, original=original)
    except DataError as error:
        text = Text("validation.not_cross_validated", problem=error.text)
        return None, [Note("not_cross_validated", text)]
    lost = notes_by_model([held_out.notes(i) for i in range(len(models))])
    return held_out, lost + notes_by_model([scheme_notes(m.training_rows, scheme) for m in models])


def _as_they_predict(model: Model, splits: Splits, *, original: bool) -> Iterator[SplitFit]:
    """A mean in the original units follows an unequal variance, as an interval does."""
    for split, fitted in enumerate(fit_each(model, splits)):
        follows = original and fitted.smearing is not None
        yield with_intervals(model, splits, split, fitted, "prediction") if follows else fitted


def _log_jacobian(model: Model) -> float:
    """What turns the log-likelihood of a logged or rooted response into that of its column."""
    scale = response_scale(model.formula)
    total = model.training_rows.reduce(partial(_log_slopes, scale)) if scale else 0.0
    return total if math.isfinite(total) else math.nan


def _log_slopes(scale: ResponseScale, frame: Frame) -> float:
    with np.errstate(divide="ignore"):
        logs = float(np.log(np.asarray(frame.numbers(scale.column), float) + scale.added).sum())
    if scale.function == "sqrt":
        return -logs / 2 - frame.size * math.log(2)
    base = float(scale.invert(np.ones(1))[0]) + scale.added
    return -logs - frame.size * math.log(math.log(base))


def notes_by_model(notes: Sequence[Sequence[Note]]) -> list[Note]:
    """Each note once, with the models' numbers on those that not all of them have."""
    first: dict[tuple[str, str], Note] = {}

    def text_of(note: Note) -> Text:
        # All lose the same rows, though each lists the columns in its own order.
        key = note.code, "" if note.code == "rows_dropped" else note.message
        return first.setdefault(key, note).text

    texts = by_model([list(map(text_of, own)) for own in notes])
    return [replace(note, text=text) for note, text in zip(first.values(), texts, strict=True)]
