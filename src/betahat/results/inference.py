"""A fit's tests and tables. Each imports what it needs, as a plain fit uses none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.commands import BootstrapOptions
from betahat.errors import Note, OptionError
from betahat.inference.estimates import with_errors
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.strict_json import records
from betahat.results.base import HasModel
from betahat.results.origin import Origin
from betahat.results.tabular import TableResult

if TYPE_CHECKING:
    from betahat.inference.means import Adjusted

Names = str | Sequence[str] | None


class HypothesisTest(TableResult):
    """The joint test, and a row for each restriction. With z tests it has `chi_square` for F."""

    f_value: float
    df: int
    df_resid: int
    p_value: float


class AdjustedTable(TableResult):
    """Adjusted means or simple slopes."""

    pairs: Any
    """Their differences, with Holm's p-values, in the caller's dataframe library."""


class InferenceMethods(HasModel):
    def anova(self, type: int | str = 2) -> TableResult:
        """A test of each term, of type 1, 2 or 3."""
        from betahat.inference.anova import anova, anova_notes, anova_type
        from betahat.results.reports.inference import anova_table, document

        model, number = self._tested, anova_type(type)
        rows = anova(model, number)
        notes = self._with_notes(anova_notes(model, rows))
        keys = rows[0].listed() if rows else ()
        columns = {key: np.array([row[key] for row in rows]) for key in keys}
        return TableResult(
            self,
            "anova",
            {"term": [row.term for row in rows], **columns},
            lambda: document(model, [anova_table(model, rows, number)], notes),
            notes=notes,
            origin=self._asked("anova", type=None if number == 2 else number),
            more={"type": number},
        )

    def test(self, hypothesis: str | Sequence[str]) -> HypothesisTest:
        """Test linear equations in the coefficients together, such as `"a = b, 2*c = 1"`."""
        from betahat.inference.restrictions import restrictions
        from betahat.results.reports.inference import document, restriction_blocks

        parts = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not all(isinstance(part, str) for part in parts):
            raise OptionError(Text("inference.no_hypothesis"))
        model, text = self._tested, ", ".join(str(part).strip() for part in parts)
        found = restrictions(model, text)
        notes = self._with_notes(found.notes)
        joint = found.joint.content()
        result = HypothesisTest(
            self,
            "restrictions",
            {"combination": found.combinations, "value": found.values, **found.estimates.columns()},
            lambda: document(model, restriction_blocks(model, found), notes),
            notes=notes,
            origin=self._asked("test", hypothesis=text),
            more={"hypothesis": text, **joint},
        )
        vars(result).update(joint)
        return result

    def effect_sizes(self) -> TableResult:
        """Each coefficient's standardized beta, correlations with the response, and tolerance."""
        from betahat.results.reports.inference import document, effect_size_table

        model, notes = self.model, self._with_notes([])
        columns, table = effect_size_table(model)
        return TableResult(
            self,
            "effect_sizes",
            columns,
            lambda: document(model, [table], notes),
            notes=notes,
            origin=self._asked("effect-sizes"),
        )

    def marginal_effects(self) -> TableResult:
        """Each predictor's effect on the mean response, averaged over the rows."""
        from betahat.inference.marginal import marginal_effects
        from betahat.results.reports.inference import document
        from betahat.results.reports.marginal import marginal_table

        model, found = self.model, marginal_effects(self._tested)
        notes = self._with_notes(found.notes)
        contrasts = [" - ".join(levels) if levels else "derivative" for levels in found.contrasts]
        return TableResult(
            self,
            "effects",
            {"term": found.names, "contrast": contrasts, **found.estimates.columns()},
            lambda: document(model, [marginal_table(model, found)], notes),
            notes=notes,
            origin=self._asked("marginal-effects"),
        )

    def wild_bootstrap(
        self, terms: Names = None, resamples: int | None = None, seed: int | None = None
    ) -> TableResult:
        """p-values and intervals for few clusters, by the wild cluster bootstrap.

        terms: terms or coefficients; by default all but the intercept.
        """
        from betahat.inference.estimates import coefficients
        from betahat.inference.wild import wild_bootstrap
        from betahat.results.reports.inference import document
        from betahat.results.reports.wild import wild_table

        given = {"terms": terms, "resamples": resamples, "seed": seed}
        model, notes, asked = self.model, self._with_notes([]), BootstrapOptions.of(given)
        found = wild_bootstrap(model, asked.terms, asked.resamples, asked.seed)
        numbers = {
            key: getattr(found, key, values[found.places])
            for key, values in coefficients(model).columns().items()
        }
        how = {key: getattr(found, key) for key in ("cluster", "multipliers", "resamples")}
        return TableResult(
            self,
            "coefficients",
            {"term": [model.design.names[place] for place in found.places], **numbers},
            lambda: document(model, [wild_table(model, found, numbers)], notes),
            notes=notes,
            origin=self._asked("wild-bootstrap", **given),
            more=how | {"seed": asked.seed},
        )

    def group_effects(self) -> TableResult:
        """The effect of each level that the model absorbs, or treats as random."""
        from betahat.results.reports.group_effects import group_effect_table, group_effects
        from betahat.results.reports.inference import document

        model, found, notes = self.model, group_effects(self.model), self._with_notes([])
        return TableResult(
            self,
            "effects",
            found.columns,
            lambda: document(model, [group_effect_table(found)], notes),
            notes=notes,
            origin=self._asked("group-effects"),
        )

    def means(self, term: Names, by: Names = None, at: Any = None) -> AdjustedTable:
        """The mean response at each level of `term`, adjusted for the other predictors.

        by: predictors within whose levels the means are taken and compared.
        at: values for predictors, such as `{"age": [30, 60]}`, in place of their means.
        """
        from betahat.inference.means import adjusted_means

        return self._adjusted("means", adjusted_means(self._tested, term, by, at), term, by)

    def slopes(self, term: str, by: Names = None, at: Any = None) -> AdjustedTable:
        """The slope of a numeric `term` at each level of `by`, or at its mean and one SD around it.

        by: by default, all that the term interacts with.
        at: other values of `by`, or values by the predictor's name.
        """
        from betahat.inference.means import simple_slopes

        return self._adjusted("slopes", simple_slopes(self._tested, term, by, at), term, by)

    def _adjusted(self, kind: str, found: "Adjusted", term: Names, by: Names) -> AdjustedTable:
        from betahat.results.reports.inference import document
        from betahat.results.reports.inference_means import adjusted_blocks

        model, notes, pairs = self.model, self._with_notes(found.notes), found.pairs
        groups = {n: [v[row] for row in pairs.first.tolist()] for n, v in found.groups.items()}
        sides = {"first": found.names(pairs.first), "second": found.names(pairs.second)}
        differences = _beside(groups, {**sides, **pairs.estimates.columns()})
        term = term if isinstance(term, str) else found.subject
        result = AdjustedTable(
            self,
            kind,
            _beside({**found.compared, **found.groups}, found.estimates.columns()),
            lambda: document(model, adjusted_blocks(model, kind, found), notes),
            notes=notes,
            origin=self._asked(kind, term=term, by=by or None, at=found.asked or None),
            more={
                "term": found.subject,
                "pairs": records(differences),
                "held": found.held,
                "averaged": found.averaged,
            },
        )
        result.pairs = self._table(differences)
        return result

    @property
    def _tested(self) -> Model:
        return with_errors(self.model, "test")

    def _with_notes(self, notes: Sequence[Note]) -> list[Note]:
        return [*notes, *self.model.notes]

    def _asked(self, command: str, **own: Any) -> Origin:
        """The fit of the demonstration has no command that takes these options."""
        if self.origin.command != "fit" or "by" in self.origin.options:
            return self.origin
        given = {name: value for name, value in own.items() if value is not None}
        return replace(self.origin, command=command, options={**given, **self.origin.options})


def _beside(predictors: Mapping[str, Any], numbers: Mapping[str, Any]) -> dict[str, Any]:
    """A predictor that is called `estimate`, say, stands as `(estimate)`."""
    return {**{f"({n})" if n in numbers else n: v for n, v in predictors.items()}, **numbers}
