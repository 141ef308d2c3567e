"""Submodels for any estimator: each is fitted to the rows, and judged by its likelihood or loss."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betahat.analyses.compare.nesting import information_criteria, nested_test
from betahat.analyses.select.bounds import MOST_COLUMNS, GainBounds, gain_bounds
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.analyses.select.stepwise import Action, Neighbours, Submodel
from betahat.analyses.validate.folds import fit_splits
from betahat.analyses.validate.scoring import score
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.errors import BetahatError, DataError, OptionError
from betahat.inference.estimates import has_errors
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.estimator import unavailable
from betahat.model.model import Model
from betahat.model.notes import NoMaximumError
from betahat.numerics.arrays import Indices
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class Refits:
    """The submodels of one search, each fitted once. `folds` are those of the criterion `cv`."""

    rows: Rows
    design: CandidateDesign
    criterion: str
    folds: Splits | None
    nobs: int
    _fitted: dict[Terms, "RefittedModel"] = field(default_factory=dict)

    def refusal(self, instead: Text) -> BetahatError:
        criterion = Text(f"selection.criterion_{self.criterion}")
        return unavailable(self.design.recipe, criterion, instead)

    @cached_property
    def bounds(self) -> GainBounds | None:
        """`None` too if only some of the candidates can be fitted, which their own fits tell."""
        if self.folds is not None or not 0 < self.design.width <= MOST_COLUMNS:
            return None
        try:
            return gain_bounds(self.rows, self.design)
        except BetahatError:
            return None

    def __call__(self, terms: Terms) -> "RefittedModel":
        if terms not in self._fitted:
            self._fitted[terms] = RefittedModel(self, terms)
        return self._fitted[terms]


class RefittedModel(Submodel):
    """One that the rows cannot support has its `failure`, and a cost that no search accepts."""

    def __init__(self, refits: Refits, terms: Terms) -> None:
        self.refits, self.terms = refits, terms
        design, estimator = refits.design.keeping(terms), refits.rows.estimator.comparable()
        design = Design(replace(design.recipe, estimator=estimator), design.learned)
        rows = refits.rows.with_recipe(design.recipe).filled(design.learned.fills)
        self.model: Model | None = None
        self.failure: BetahatError | None = None
        self.rank = design.width
        try:
            if design.width:
                estimate, tally = estimator.fit(rows, design)
                classical = Covariance("classical", estimate.df)
                rows = estimate.used_rows(rows).knowing(tally)
                self.model = Model(design, estimate, classical, tally, (), None, rows)
                self.rank = self._criteria["rank"] if tally.used < refits.nobs else estimate.rank
        except BetahatError as error:
            self.model, self.failure = None, error
        if self.model and self.model.nobs < refits.nobs and refits.folds is not None:
            lost = refits.nobs - self.model.nobs
            raise DataError(Text("panel.search_separated", formula=design.formula.text, count=lost))

    def cost(self) -> float:
        return math.inf if math.isnan(self._value) else self._value

    def score(self) -> float:
        return math.nan if self.refits.criterion == "p" else self._value

    def closeness(self) -> dict[str, float]:
        return {"log_likelihood": self.log_likelihood}

    @property
    def log_likelihood(self) -> float:
        return self._criteria["log_likelihood"] if self.model else self._unknown(self.failure)

    def cost_after(self, gain: Any, added: Any) -> Any:
        """The criterion, with `gain` more in log-likelihood and `added` more coefficients."""
        model, criterion, found = self.model, self.refits.criterion, self._criteria
        assert model
        if criterion == "bic":
            return found["bic"] - 2 * gain + added * math.log(self.refits.nobs)
        cost = found["aic"] - 2 * gain + 2 * added
        if criterion != "aicc":
            return cost
        # A variance counts in the correction, even where the AIC leaves it out.
        counted = found["aic"] / 2 + self.log_likelihood
        k = max(counted, self.rank + model.estimate.has_normal_errors) + added
        spare = self.refits.nobs - np.round(k) - 1
        return cost + 2 * k * (k + 1) / np.where(spare > 0, spare, np.nan)

    def after(self, action: Action, term: int) -> "RefittedModel":
        return self.refits(self.terms ^ {term})

    def neighbours(self, action: Action, terms: Indices) -> Neighbours:
        """A model that cannot be the best is not fitted, and has the best entries that it could."""
        near, by_test = self._at_best(action, terms), self.refits.criterion == "p"
        merits = near.p_value * (1 if action == "add" else -1) if by_test else near.cost
        best, merits = math.inf, np.nan_to_num(merits, nan=-math.inf)
        for i in np.argsort(merits, kind="stable"):
            if merits[i] > best + 1e-9 * abs(best):
                break
            other = self.after(action, int(terms[i]))
            near.cost[i], near.rank[i] = other.cost(), other.rank
            near.p_value[i] = p = self._p_value(other) if by_test else math.nan
            if other.model and other.rank != self.rank:
                best = min(best, (p if action == "add" else -p) if by_test else other.cost())
        return near

    def _at_best(self, action: Action, terms: Indices) -> Neighbours:
        """The cost and the p-value are NaN where nothing bounds them."""
        refits, sign, count = self.refits, 1 if action == "add" else -1, len(terms)
        if not (count > 1 and self.model and refits.bounds):
            return Neighbours(np.full(count, np.nan), np.zeros_like(terms), np.full(count, np.nan))
        added = sign * np.array([refits.design.layout[term].width for term in terms])
        gains = refits.bounds(self.model, self.terms, terms) + 1e-9 * abs(self.log_likelihood)
        gains[~np.isfinite(gains) | (added == 0)] = np.nan
        p_values = refits.bounds.p_values(self.model, gains, added)
        return Neighbours(self.cost_after(gains, added), self.rank + added, p_values)

    def _p_value(self, other: "RefittedModel") -> float:
        small, large = sorted((self, other), key=lambda each: len(each.terms))
        if large.model is None or large.rank <= small.rank:
            return 1.0
        if small.model is None:
            return 0.0
        return float(np.nan_to_num(nested_test(large.model, small.model).p_value, nan=1.0))

    def _unknown(self, failure: BetahatError | None) -> float:
        """A model without a maximum may be the best of all, so no search can pass over it."""
        if isinstance(failure, NoMaximumError):
            formula = self.refits.design.keeping(self.terms).formula.text
            raise NoMaximumError(Text("selection.unfitted", formula=formula, problem=failure.text))
        return math.nan

    @cached_property
    def _criteria(self) -> Any:
        assert self.model
        is_separated = self.model.nobs < self.refits.nobs
        return information_criteria(self.model, self.refits.rows if is_separated else None)

    @cached_property
    def _value(self) -> float:
        """The criterion, or the AIC where p-values decide."""
        model, criterion, folds = self.model, self.refits.criterion, self.refits.folds
        if model is None:
            return self._unknown(self.failure)
        if folds is not None:
            rows = model.training_rows
            try:
                fits = fit_splits(rows, folds, model.design)
                # Every submodel absorbs the same effects, and so lacks the same rows.
                if not model.estimate.absorbed_parameters:
                    fits = (replace(fitted, scores_all=True) for fitted in fits)
                return score(rows, folds, [fits]).scores[0].errors.value
            except BetahatError as error:
                return self._unknown(error)
        if model.estimate.likelihood_follows_unit:
            raise OptionError(
                Text("selection.amounts", name=model.formula.response.label), "criterion"
            )
        has_likelihood = model.estimate.is_perfect or not math.isnan(self._criteria["aic"])
        available = ["aic", "aicc", "bic"] * has_likelihood + ["cv"] + ["p"] * has_errors(model)
        if criterion not in available:
            raise self.refits.refusal(Text("selection.other_criteria", criteria=available))
        return float(self.cost_after(0.0, 0))
