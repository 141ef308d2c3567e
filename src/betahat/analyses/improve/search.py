"""The search on some rows, and the same search repeated inside each fold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.improve import changes
from betahat.analyses.select.validation import SearchValidation
from betahat.analyses.suggest.candidates import Candidate
from betahat.analyses.suggest.probing import Sample
from betahat.analyses.suggest.suggestion import Suggestion
from betahat.analyses.validate.evaluation import fit_each, scheme_notes
from betahat.analyses.validate.folds import (
    HeldOutPredictions,
    SplitFit,
    fit_splits,
    with_smearing,
)
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scoring import HeldOutScores, score
from betahat.analyses.validate.splits import Splits, plan
from betahat.errors import BetahatError, Note, OptionError
from betahat.formula import Name, read_formula
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.estimator import Estimator
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.new_rows import NewRows
from betahat.model.smearing import smearing
from betahat.passes.rows import Rows
from betahat.passes.threads import blas

_FOLDS, _MOST_STEPS = 5, 30
_LEAST_GAIN, _LEAST_GAIN_UNAIDED = 0.002, 0.02

# The estimator that a formula and options ask for.
Chooser = Callable[[str, Mapping[str, Any]], Estimator]


@dataclass(frozen=True, eq=False)
class ImprovedModel:
    """`options` are those of its estimator that the steps have set."""

    model: Model
    steps: tuple[Suggestion, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _AsFirst(SplitFit):
    """Predicts as `own` does, and is scored in the first model's units and by its loss.

    `estimate` is the first model's, and serves for that loss alone.
    """

    own: Any = None
    is_rescaled: bool = False

    @classmethod
    def of(cls, first: SplitFit, own: SplitFit) -> SplitFit:
        is_rescaled = own.design.formula.response != first.design.formula.response
        return cls(own.design, first.estimate, own=own, is_rescaled=is_rescaled)

    def predict(self, rows: NewRows) -> HeldOutPredictions:
        found: HeldOutPredictions = self.own.predict(rows)
        if self.is_rescaled and found.original:
            actual, predicted = found.original
            return replace(found, actual=actual, predicted=predicted, original=None, mean=self.mean)
        return found


@dataclass(frozen=True, eq=False)
class Improver:
    """`given` are the user's options, and `scheme` holds out the rows of `cross_validate`."""

    scheme: Scheme
    given: Mapping[str, Any]
    choose: Chooser

    @blas.single_threaded()
    def search(self, start: Model) -> tuple[ImprovedModel, list[Note]]:
        """With a note on each change that could not be fitted or judged when it was last tried."""
        rows = start.training_rows
        folds = None if self.scheme.column or start.nobs < 2 * _FOLDS else _FOLDS
        splits = plan(rows, replace(self.scheme, folds=folds), start.tally)
        first = present = self._fits(start, splits)
        found, unfitted = ImprovedModel(start), dict[str, Note]()
        while len(found.steps) < _MOST_STEPS and not found.model.estimate.is_perfect:
            progress.report(Text("improve.step_number", number=len(found.steps) + 1), None)
            for offered in self._rounds(start, found):
                if better := self._best(found, offered, splits, first, present, unfitted):
                    found, present = better
                    break
            else:
                break
        return found, list(unfitted.values())

    def cross_validate(self, start: Model) -> SearchValidation:
        rows, splits = start.training_rows, plan(start.training_rows, self.scheme, start.tally)
        first, searched = list(fit_each(start, splits)), []
        for split, plain in enumerate(first):
            progress.report(Text("selection.repeating"), split / len(splits))
            training = rows.within(splits.training(split)).filled({})
            model = self.search(fit_rows(training))[0].model
            own = SplitFit(
                model.design, model.estimate, plain.mean, smearing=np.array(smearing(model))
            )
            searched.append(replace(_AsFirst.of(plain, own), mean=plain.mean))
        held_out = score(rows, splits, [searched, first])
        return SearchValidation(self.scheme, held_out, scheme_notes(rows, self.scheme))

    def _rounds(self, start: Model, found: ImprovedModel) -> Iterator[Iterable[Candidate]]:
        """A penalty is the last resort, and the last step. What the user has set stays."""
        model = found.model
        if "penalty" in found.options:
            return
        sample = Sample.of(model)
        offered = changes.term_changes(model, sample, is_changed=bool(found.steps))
        is_plain = isinstance(start.formula.response.expression, Name)
        if is_plain and start.estimate.has_normal_errors:
            offered += changes.outcome_changes(model, sample)
        yield offered
        if "penalty" not in self.given:
            yield changes.penalty_changes(model)

    def _best(
        self,
        found: ImprovedModel,
        offered: Iterable[Candidate],
        splits: Splits,
        first: Sequence[SplitFit],
        present: Sequence[SplitFit],
        unfitted: dict[str, Note],
    ) -> tuple[ImprovedModel, list[SplitFit]] | None:
        rows, tried = found.model.training_rows, []
        for change in offered:
            options = {**found.options, **change.options}
            # The reason names the change itself, whatever the rest of the formula is by now.
            unfitted.pop(key := change.reason.render(), None)
            try:
                model = fit_rows(self.changed(rows, change.formula, options))
                fits = list(map(_AsFirst.of, first, self._fits(model, splits)))
                tried.append((change, model, options, fits))
            except OptionError:
                # The options rule it out whatever the rows are, as Firth's method does a penalty.
                continue
            except BetahatError as error:
                unfitted[key] = change.unfitted(error)
        if not tried:
            return None
        pairs = [(0, i + 1) for i in range(len(tried))]
        held_out = score(rows, splits, [present, *(fits for *_, fits in tried)], pairs)
        best, least = None, 1.0
        for i, (change, model, options, fits) in enumerate(tried, 1):
            step = Suggestion(change, held_out.difference(0, i))
            if held_out.scores[i].n_unpredicted > held_out.scores[0].n_unpredicted:
                unfitted[change.reason.render()] = change.unjudged(held_out.notes(i)[0])
            elif _helps(step, held_out, i, is_first=not found.steps):
                # Of two that predict about equally well, the plainer wins.
                size = change.evidence.df / model.nobs
                cost = step.difference.ratio * (1 + size / 2)
                if best is None or cost < least:
                    best, least = (ImprovedModel(model, (*found.steps, step), options), fits), cost
        return best

    def changed(self, rows: Rows, formula: str, options: Mapping[str, Any]) -> Rows:
        """The same rows under another formula and estimator."""
        estimator = self.choose(formula, {**self.given, **options})
        written = read_formula(formula, tuple(rows.source.names))
        return rows.with_recipe(replace(rows.recipe, formula=written, estimator=estimator))

    def _fits(self, model: Model, splits: Splits) -> list[SplitFit]:
        """A penalty keeps the strength that all these rows chose, which saves folds in folds."""
        rows = model.training_rows
        if "strength" not in vars(model.estimator):
            return list(fit_each(model, splits))
        fixed: dict[str, Any] = {"strength": statistics(model)["strength"]}
        rows = rows.with_recipe(replace(rows.recipe, estimator=replace(rows.estimator, **fixed)))
        return list(with_smearing(rows, splits, fit_splits(rows, splits)))


def _helps(step: Suggestion, held_out: HeldOutScores, model: int, *, is_first: bool) -> bool:
    """The first change must be beyond noise, and so must one that the residuals do not speak for.

    Their tests take rows as independent. With groups or periods, the splits must agree instead:
    four in five of them, and the latest among those.
    """
    found, is_indicated = step.difference, step.candidate.is_indicated
    wins = [split.pairs[0, model].change.total < 0 for split in held_out.splits]
    errors = float(is_first or held_out.dependent) if is_indicated else 2.0
    if found.verdict == "better":
        errors = 0.0
    elif held_out.dependent and not (np.mean(wins) >= 0.8 and wins[-1]):
        return False
    share = _LEAST_GAIN if is_indicated else _LEAST_GAIN_UNAIDED
    return -found.change > errors * found.std_error and -found.change > share * found.before
