"""A fit's tests and tables. Each imports what it needs, as a plain fit uses none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.commands import BootstrapOptions
from betahat.errors import OptionError
from betahat.inference.estimates import coefficients, with_errors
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
        from betahat.results.reports.inference import anova_table

        model, number = self._tested, anova_type(type)
        rows = anova(model, number)
        keys = rows[0].listed() if rows else ()
        columns = {key: np.array([row[key] for row in rows]) for key in keys}
        return TableResult(
            self,
            self._asked("anova", type=None if number == 2 else number),
            {"anova": {"term": [row.term for row in rows], **columns}, "type": number},
            lambda: [anova_table(model, rows, number)],
            anova_notes(model, rows, number),
        )

    def test(self, hypothesis: str | Sequence[str]) -> HypothesisTest:
        """Test linear equations in the coefficients together, such as `"a = b, 2*c = 1"`."""
        from betahat.inference.restrictions import restrictions
        from betahat.results.reports.inference import restriction_blocks

        parts = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not all(isinstance(part, str) for part in parts):
            raise OptionError(Text("inference.no_hypothesis"))
        text = ", ".join(str(part).strip() for part in parts)
        found = restrictions(self._tested, text)
        each = {"combination": found.combinations, "value": found.values}
        joint, origin = found.joint.content(), self._asked("test", hypothesis=text)
        content = {"restrictions": each | found.estimates.columns(), "hypothesis": text, **joint}
        blocks = partial(restriction_blocks, self.model, found)
        result = HypothesisTest(self, origin, content, blocks, found.notes)
        vars(result).update(joint)
        return result

    def effect_sizes(self) -> TableResult:
        """Each coefficient's standardized beta, correlations with the response, and tolerance."""
        from betahat.results.reports.inference import effect_size_table

        (columns, table), origin = effect_size_table(self.model), self._asked("effect-sizes")
        return TableResult(self, origin, {"effect_sizes": columns}, lambda: [table])

    def marginal_effects(self) -> TableResult:
        """Each predictor's effect on the mean response, averaged over the rows."""
        from betahat.inference.marginal import marginal_effects
        from betahat.results.reports.inference import marginal_table

        found = marginal_effects(self._tested)
        contrasts = [" - ".join(levels) if levels else "derivative" for levels in found.contrasts]
        return TableResult(
            self,
            self._asked("marginal-effects"),
            {"effects": {"term": found.names, "contrast": contrasts, **found.estimates.columns()}},
            lambda: [marginal_table(self.model, found)],
            found.notes,
        )

    def wild_bootstrap(
        self, terms: Names = None, resamples: int | None = None, seed: int | None = None
    ) -> TableResult:
        """p-values and intervals for few clusters, by the wild cluster bootstrap.

        terms: terms or coefficients; by default all but the intercept.
        """
        from betahat.inference.wild import wild_bootstrap
        from betahat.results.reports.inference import wild_table

        given = {"terms": terms, "resamples": resamples, "seed": seed}
        model, asked = self.model, BootstrapOptions.of(given)
        found = wild_bootstrap(model, asked.terms, asked.resamples, asked.seed)
        numbers = {
            key: getattr(found, key, values[found.places])
            for key, values in coefficients(model).columns().items()
        }
        how = {key: getattr(found, key) for key in ("cluster", "multipliers", "resamples")}
        names = [model.design.names[place] for place in found.places]
        content = {"coefficients": {"term": names, **numbers}, **how, "seed": asked.seed}
        origin = self._asked("wild-bootstrap", **given)
        return TableResult(self, origin, content, lambda: [wild_table(model, found, numbers)])

    def group_effects(self) -> TableResult:
        """The effect of each level that the model absorbs, or treats as random."""
        from betahat.results.reports.group_effects import group_effect_table, group_effects

        found, origin = group_effects(self.model), self._asked("group-effects")
        content = {"effects": found.columns}
        return TableResult(self, origin, content, lambda: [group_effect_table(found)])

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
        from betahat.results.reports.inference import adjusted_blocks

        pairs = found.pairs
        groups = {n: [v[row] for row in pairs.first.tolist()] for n, v in found.groups.items()}
        names = [", ".join(levels) for levels in found.levels]
        sides = {key: [names[row] for row in getattr(pairs, key)] for key in ("first", "second")}
        differences = _beside(groups, {**sides, **pairs.estimates.columns()})
        term = term if isinstance(term, str) else found.subject
        content = {
            kind: _beside({**found.compared, **found.groups}, found.estimates.columns()),
            "term": found.subject,
            "pairs": records(differences),
            "held": found.held,
            "averaged": found.averaged,
        }
        origin = self._asked(kind, term=term, by=by or None, at=found.asked or None)
        blocks = partial(adjusted_blocks, self.model, kind, found)
        result = AdjustedTable(self, origin, content, blocks, found.notes)
        result.pairs = self._table(differences)
        return result

    @property
    def _tested(self) -> Model:
        return with_errors(self.model, "test")

    def _asked(self, command: str, **own: Any) -> Origin:
        """The fit of the demonstration has no command that takes these options."""
        if self.origin.command != "fit" or "by" in self.origin.options:
            return self.origin
        given = {name: value for name, value in own.items() if value is not None}
        return replace(self.origin, command=command, options={**given, **self.origin.options})


def _beside(predictors: Mapping[str, Any], numbers: Mapping[str, Any]) -> dict[str, Any]:
    """A predictor that is called `estimate`, say, stands as `(estimate)`."""
    return {**{f"({n})" if n in numbers else n: v for n, v in predictors.items()}, **numbers}
