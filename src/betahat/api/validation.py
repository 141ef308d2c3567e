"""`validate`: how well a model predicts rows that it has not seen."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from betahat.analyses.validate.evaluation import Evaluation, evaluate, holdout_content
from betahat.analyses.validate.scheme import LEAVE_ONE_OUT, Scheme
from betahat.api.inputs import prepare
from betahat.errors import Note
from betahat.messages import Language
from betahat.passes.rows import Rows
from betahat.results.base import PlottedResult
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.plots import Figure
    from betahat.tables import Document


class Validation(PlottedResult):
    """Scores on held-out rows, pooled over all splits."""

    def __init__(self, evaluation: Evaluation, origin: Origin) -> None:
        self.evaluation, self.origin = evaluation, origin
        pooled = holdout_content(evaluation.board)
        self.n_train: int = pooled["n_train"]
        self.n_test: int = pooled["n_test"]
        self.n_unpredicted: int = pooled["n_unpredicted"]
        self.rmse: float = pooled["rmse"]
        self.mae: float = pooled["mae"]
        self.r_squared: float = pooled["r_squared"]
        self.coverage = evaluation.coverage

    @property
    def notes(self) -> Sequence[Note]:
        return list(self.evaluation.notes)

    @property
    def splits(self) -> Any:
        """A row for each split: its sizes and its scores."""
        rows = self._split_records()
        names = ("n_train", "n_test", "rmse", "mae", "r_squared")
        source = self.evaluation.model.training_rows.source
        return source.table({name: [row[name] for row in rows] for name in names})

    def figure(self) -> "Figure":
        """Predicted against actual as data, which `betahat.plots` renders."""
        from betahat.analyses.validate.figure import predicted_against_actual

        return predicted_against_actual(self.evaluation)

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        evaluation = self.evaluation
        return {
            "formula": evaluation.model.formula.text,
            "scheme": evaluation.scheme.name,
            "seed": evaluation.scheme.used_seed,
            **holdout_content(evaluation.board),
            "rmse_std_error": evaluation.rmse_std_error,
            "training": evaluation.training.content(),
            "coverage": self.coverage,
            "level": evaluation.model.options.level,
            "spread": evaluation.spread,
            "splits": self._split_records(),
        }

    def document(self) -> "Document":
        from betahat.analyses.validate.document import validation_document

        return validation_document(self.evaluation)

    def _split_records(self) -> list[dict[str, Any]]:
        is_each_row = self.evaluation.scheme.name == LEAVE_ONE_OUT
        return [
            {"n_train": t.n_train, "n_test": t.scores[0].n_test, **t.scores[0].errors.content()}
            for t in (() if is_each_row else self.evaluation.board.trials)
        ]


def validate(
    formula: str,
    data: Any,
    *,
    holdout: float | None = None,
    repeats: int | None = None,
    folds: int | str | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Validation:
    """Score a model on rows that it was not fitted to; by default in 10 folds.

    holdout: the share of the rows to test on, in place of folds; `repeats` draws it that often.
    folds: their number, or `loo` to leave out one row, or one group, at a time.
    seed: of the shuffle, 0 by default. The rows are those of scikit-learn's `random_state`.
    group: a column whose groups are held out whole.
    time: a column of dates or numbers. Each split then trains on earlier rows only.

    The other options are those of `ols`.
    """
    scheme = Scheme(holdout, folds, seed, repeats, group, time)
    job = prepare("validate", [formula], data, options, **vars(scheme))
    source = job.data.source
    scheme = scheme.spelled_as_in(source)
    rows = Rows.of(job.data, scheme.bind(formula, source, job.bind))
    return Validation(evaluate(rows, scheme), job.origin)
