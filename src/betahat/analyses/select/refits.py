"""Submodels for any estimator: each is fitted to the rows, and judged by its likelihood or loss."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from betahat.analyses.compare.nesting import information_criteria, nested_test
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.analyses.select.stepwise import Action, Neighbours, Submodel
from betahat.analyses.validate.folds import fit_splits
from betahat.analyses.validate.scoring import score
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.errors import BetahatError
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.estimator import unavailable
from betahat.model.model import Model
from betahat.numerics.arrays import Indices
from betahat.passes.rows import Rows

_CRITERIA = ("aic", "aicc", "bic", "cv", "p")


@dataclass(frozen=True, eq=False)
class Refits:
    """The submodels of one search, each fitted once. `folds` are those of the criterion `cv`."""

    rows: Rows
    design: CandidateDesign
    criterion: str
    folds: Splits | None
    _fitted: dict[Terms, "RefittedModel"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.criterion not in _CRITERIA:
            raise self.refusal(Text("selection.other_criteria", criteria=_CRITERIA))

    def refusal(self, instead: Text) -> BetahatError:
        criterion = Text(f"selection.criterion_{self.criterion}")
        return unavailable(self.design.recipe, criterion, instead)

    def __call__(self, terms: Terms) -> "RefittedModel":
        if terms not in self._fitted:
            self._fitted[terms] = RefittedModel(self, terms)
        return self._fitted[terms]


class RefittedModel(Submodel):
    """One that cannot be fitted has its `failure`, and a cost that no search accepts."""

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
                self.rank = estimate.rank
        except BetahatError as error:
            self.failure = error

    def cost(self) -> float:
        return math.inf if math.isnan(self._value) else self._value

    def score(self) -> float:
        return math.nan if self.refits.criterion == "p" else self._value

    def closeness(self) -> dict[str, float]:
        return {"log_likelihood": self.log_likelihood}

    @property
    def log_likelihood(self) -> float:
        return information_criteria(self.model)["log_likelihood"] if self.model else math.nan

    def after(self, action: Action, term: int) -> "RefittedModel":
        return self.refits(self.terms ^ {term})

    def neighbours(self, action: Action, terms: Indices) -> Neighbours:
        near = [self.after(action, term) for term in terms.tolist()]
        by_test = self.refits.criterion == "p"
        found = [(m.cost(), m.rank, self._p_value(m) if by_test else math.nan) for m in near]
        return Neighbours(*map(np.array, zip(*found, strict=True)))

    def _p_value(self, other: "RefittedModel") -> float:
        small, large = sorted((self, other), key=lambda each: len(each.terms))
        if large.model is None or large.rank <= small.rank:
            return 1.0
        if small.model is None:
            return 0.0
        return float(np.nan_to_num(nested_test(large.model, small.model).p_value, nan=1.0))

    @cached_property
    def _value(self) -> float:
        """The criterion, or the AIC where p-values decide."""
        model, criterion, folds = self.model, self.refits.criterion, self.refits.folds
        if model is None:
            return math.nan
        if folds is not None:
            rows = model.training_rows
            try:
                fits = fit_splits(rows, folds, model.design)
                return score(rows, folds, [fits]).scores[0].errors.value
            except BetahatError:
                return math.nan
        value: float = information_criteria(model)["bic" if criterion == "bic" else "aic"]
        if math.isnan(value) and criterion != "p" and not model.estimate.is_perfect:
            raise self.refits.refusal(Text("selection.other_criteria", criteria=("cv",)))
        if criterion == "aicc":
            # A variance counts in the correction, even where the AIC leaves it out.
            k = max(value / 2 + self.log_likelihood, self.rank + model.estimate.has_normal_errors)
            spare = model.nobs - round(k) - 1
            value += 2 * k * (k + 1) / spare if spare > 0 else math.nan
        return value
