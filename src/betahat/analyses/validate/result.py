"""What `validate` returns."""

from collections.abc import Mapping
from typing import Any

from betahat.analyses.result import Analysis
from betahat.analyses.validate.document import predicted_against_actual, validation_document
from betahat.analyses.validate.evaluation import Evaluation
from betahat.analyses.validate.scheme import LEAVE_ONE_OUT
from betahat.messages import Language
from betahat.plots import Figure
from betahat.results.base import PlottedResult
from betahat.results.origin import Origin
from betahat.tables import Document


class Validation(Analysis, PlottedResult):
    """Scores on held-out rows, pooled over all splits. Each is an attribute, named as in JSON."""

    n_train: int
    n_test: int
    n_unpredicted: int
    rmse: float
    mae: float
    r_squared: float

    def __init__(self, evaluation: Evaluation, origin: Origin) -> None:
        super().__init__(evaluation.model.training_rows.source, origin, evaluation.notes)
        self.evaluation, self.coverage = evaluation, evaluation.coverage
        self._model = evaluation.model  # a report finds the names of its terms here
        vars(self).update(evaluation.held_out.content())

    @property
    def splits(self) -> Any:
        """A row for each split: its sizes and its scores."""
        names = "n_train", "n_test", *self.evaluation.training.content()
        return self._table(self._split_records(), names)

    @property
    def parts(self) -> Any:
        """With `by`, a row for each value or range of those columns: its errors and coverage."""
        return self._table(rows) if (rows := self._part_records()) else None

    def figure(self) -> Figure:
        """Predicted against actual as data, which `betahat.plots` renders."""
        return predicted_against_actual(self.evaluation)

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        evaluation = self.evaluation
        worst, measure = evaluation.worst, evaluation.held_out.measure
        least, largest = worst.least_covered, worst.largest_error
        return {
            "formula": evaluation.model.formula.text,
            "scheme": evaluation.scheme.name,
            "seed": evaluation.scheme.used_seed,
            **evaluation.held_out.content(),
            f"{evaluation.held_out.measure}_std_error": evaluation.std_error,
            "training": evaluation.training.content(),
            "coverage": self.coverage,
            "level": evaluation.model.options.level,
            "spread": evaluation.spread,
            "splits": self._split_records(),
            "parts": self._part_records(),
            "worst": least and least.content(measure) | {"beyond_chance": worst.is_beyond_chance},
            "largest_error": largest and largest.content(measure),
        }

    def document(self) -> Document:
        return validation_document(self.evaluation)

    def _part_records(self) -> list[dict[str, Any]]:
        return [part.content(self.evaluation.held_out.measure) for part in self.evaluation.parts]

    def _split_records(self) -> list[dict[str, Any]]:
        evaluation, keys = self.evaluation, self.evaluation.training.content()
        splits = () if evaluation.scheme.name == LEAVE_ONE_OUT else evaluation.held_out.splits
        return [
            {"n_train": split.n_train, "n_test": split.scores[0].n_test}
            | {key: split.scores[0].errors[key] for key in keys}
            for split in splits
        ]
