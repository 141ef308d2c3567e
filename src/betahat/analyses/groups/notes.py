"""What there is to say about the groups: a note for each kind of finding, however many have it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from betahat.analyses.groups.findings import Together
from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.survey import Products
from betahat.design.design import Design
from betahat.errors import Note
from betahat.formula import Variable
from betahat.messages import Text, some
from betahat.model.notes import level_name

# These notes are given once, for all rows.
_ABOUT_ROWS = ("rows_filtered", "rows_dropped", "zero_weights")


@dataclass
class _Finding:
    """The `example` is about the group `first`."""

    first: int
    example: Text
    groups: set[int] = field(default_factory=set)
    about: dict[str, None] = field(default_factory=dict)


class Findings:
    """Collects the groups that have each note, and each factor's reference in each group."""

    def __init__(self, grouping: Grouping, keys: Sequence[Key]) -> None:
        self._grouping, self._keys = grouping, keys
        self._found: dict[tuple[str, str], _Finding] = {}
        self._references: dict[Variable, dict[str, list[int]]] = defaultdict(dict)

    def add(self, groups: Sequence[int], note: Note) -> None:
        """`note` is about the first of the `groups`. Failures are told apart by their reason."""
        reason = note.text.key if note.code == "group_not_fitted" else ""
        finding = self._found.setdefault((note.code, reason), _Finding(groups[0], note.text))
        finding.groups.update(groups)
        finding.about.update(dict.fromkeys(note.about))

    def add_single(self, group: int, design: Design, notes: Sequence[Note]) -> None:
        for note in notes:
            if note.code not in _ABOUT_ROWS and note not in design.recipe.notes:
                self.add([group], note)
        for variable in _contrasted(design):
            levels = design.levels(variable) or ()
            if len(levels) > 1:
                self._references[variable].setdefault(levels[0], []).append(group)

    def add_together(self, together: Together, products: Products) -> None:
        """What `add_single` would have found in the fit of each of them."""
        design, batch = products.design.design, together.batch
        for variable in design.recipe.factors:
            levels, has = design.levels(variable) or (), products.levels[variable.code] > 0
            first, several = has[batch.groups].argmax(axis=1), has[batch.groups].sum(axis=1) > 1
            if not several.all():
                level = level_name(variable.expression, levels[first[several.argmin()]])
                note = Note(
                    "single_level", Text("fitting.single_level", level=level), (variable.label,)
                )
                self.add(batch.groups[~several].tolist(), note)
            for place in np.unique(first[several]) if variable in _contrasted(design) else ():
                groups = batch.groups[several & (first == place)].tolist()
                self._references[variable].setdefault(levels[place], []).extend(groups)
        if (aliased := batch.own & ~batch.kept).any():
            first, column = np.argwhere(aliased)[0]
            is_zero = not products.moments.shift[batch.groups[first], column]
            key = "fitting.aliased_empty" if is_zero else "fitting.aliased_constant"
            about = tuple(design.names[j] for j in np.flatnonzero(aliased.any(axis=0)))
            note = Note("aliased", Text(key, name=design.names[column]), about)
            self.add(batch.groups[aliased.any(axis=1)].tolist(), note)
        restrictions, df = batch.rank - design.formula.intercept, together.covariances.df
        if design.recipe.options.cluster is not None and (few := restrictions > df).any():
            counts = {"clusters": int(df[few][0]) + 1, "count": int(restrictions[few][0])}
            note = Note("too_few_clusters", Text("fitting.few_clusters", **counts))
            self.add(batch.groups[few].tolist(), note)

    def summed_up(self) -> tuple[dict[str, list[int]], list[Note]]:
        """The groups by the code of each note, and the notes."""
        marked: dict[str, list[int]] = {}
        notes = []
        for (code, reason), finding in self._found.items():
            groups = sorted(finding.groups)
            marked.setdefault(code, []).extend(groups)
            text = Text(
                "groups.not_fitted" if reason else "groups.finding",
                count=len(groups),
                groups=self.names(groups),
                group=self._grouping.name(self._keys[finding.first]),
                example=finding.example,
            )
            notes.append(Note(code, text, tuple(finding.about)))
        others: set[int] = set()
        for variable, by_level in self._references.items():
            usual = max(by_level, key=lambda level: len(by_level[level]))
            if groups := sorted(g for level in by_level.keys() - {usual} for g in by_level[level]):
                others.update(groups)
                level = level_name(variable.expression, usual)
                values = {"count": len(groups), "groups": self.names(groups), "level": level}
                text = Text("groups.other_reference", factor=variable.label, **values)
                notes.append(Note("other_reference", text, (variable.label,)))
        return marked | ({"other_reference": sorted(others)} if others else {}), notes

    def names(self, groups: Sequence[int], most: int = 10) -> Text | list[str]:
        shown = [self._grouping.name(self._keys[group]) for group in groups[:most]]
        return some(shown, most, len(groups))


def _contrasted(design: Design) -> list[Variable]:
    shares = (share for columns in design.layout for share in columns.shares)
    return list(dict.fromkeys(share.variable for share in shares if share.contrast))
