"""What `compare` returns."""

from collections.abc import Mapping
from typing import Any

from betahat.analyses.compare.comparison import ComparedModel, ModelComparison
from betahat.analyses.compare.document import comparison_document, comparison_report
from betahat.analyses.result import Analysis, held_fits
from betahat.inference.estimates import (
    coefficient_records,
    standardized_columns,
    statistics,
)
from betahat.messages import Language
from betahat.model.model import Model
from betahat.results.origin import Origin
from betahat.results.reports.look import Look
from betahat.tables import Document


class Comparison(Analysis):
    """`fits` are the models, fitted to the rows that are complete for all of them."""

    def __init__(self, comparison: ModelComparison, origin: Origin) -> None:
        self.comparison, models = comparison, [entry.model for entry in comparison.entries]
        super().__init__(models[0].training_rows.source, origin, comparison.notes)
        self.fits, self._in_blocks = held_fits(origin, *models), any(map(is_block, origin.formulas))

    @property
    def models(self) -> Any:
        """A row for each model, against the one before it."""
        return self._table([_record(self.comparison, entry) for entry in self.comparison.entries])

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        comparison = self.comparison
        models = [
            _record(comparison, entry) | {"coefficients": _coefficients(entry.model)}
            for entry in comparison.entries
        ]
        return {"models": models, "folds": comparison.splits, "seed": comparison.scheme.used_seed}

    def document(self) -> Document:
        return comparison_document(self.comparison, in_blocks=self._in_blocks)

    def report_document(self, look: Look) -> Document:
        return comparison_report(self.comparison, look, in_blocks=self._in_blocks)


def is_block(formula: object) -> bool:
    """Whether it is no whole formula, but terms to add to the one before."""
    return isinstance(formula, str) and formula.lstrip().startswith("+")


def _coefficients(model: Model) -> list[dict[str, Any]]:
    sizes = {key: own for key, own in standardized_columns(model).items() if key in ("beta", "vif")}
    return coefficient_records(model, **sizes)


def _record(comparison: ModelComparison, entry: ComparedModel) -> dict[str, Any]:
    own, difference, measure = statistics(entry.model), entry.difference, comparison.measure
    explained = {
        key: own[key] for key in ("r_squared", "adj_r_squared") if comparison.has_r_squared
    }
    return {
        "formula": entry.model.formula.text,
        "nobs": entry.model.nobs,
        **explained,
        "aic": entry.aic,
        "bic": entry.bic,
        **({"r_squared_change": entry.r_squared_change} if explained else {}),
        **comparison.test_content(entry.test),
        **{key: entry.errors[key] for key in comparison.score_keys},
        f"{measure}_change": difference and difference.change,
        f"{measure}_change_std_error": difference and difference.std_error,
        "verdict": difference and difference.verdict,
    }
