"""The notes on the groups: one for each kind of finding, however many groups have it."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from betahat.analyses.groups.keys import Grouping, Key
from betahat.design.design import Design
from betahat.design.options import Options
from betahat.errors import Note
from betahat.formula import Variable
from betahat.messages import Text, some
from betahat.model.notes import level_name
from betahat.numerics.arrays import Indices
from betahat.results.checks.findings import FEW_CLUSTERS

# These notes are given once, for all rows.
_ABOUT_ROWS = ("rows_filtered", "rows_dropped", "zero_weights")
_UNFITTED = "group_not_fitted"
_MOST_REASONS = 10
_FIGURES = re.compile(r"\d[\d,. ]*")


@dataclass
class _Finding:
    """The `example` is about the group `first`."""

    first: int
    example: Note
    groups: set[int] = field(default_factory=set)
    about: dict[str, None] = field(default_factory=dict)


class GroupNotes:
    """Collects the groups that have each note, and each factor's reference in each group."""

    def __init__(self, grouping: Grouping, keys: Sequence[Key]) -> None:
        self._grouping, self._keys = grouping, keys
        self._found: dict[Hashable, _Finding] = {}
        self.unfitted: list[int] = []
        self._reasons: set[str] = set()
        self._references: dict[Variable, dict[str, list[int]]] = defaultdict(dict)

    def add(self, groups: Sequence[int], note: Note, kind: Hashable = None) -> None:
        """`note` is about the first of the `groups`. Those of one code and `kind` are merged."""
        finding = self._found.setdefault((note.code, kind), _Finding(groups[0], note))
        finding.groups.update(groups)
        finding.about.update(dict.fromkeys(note.about))

    def add_unfitted(self, groups: Sequence[int], reason: Text) -> None:
        """Groups whose reasons differ only in figures share a note, as do all past the limit."""
        words = _FIGURES.sub("", reason.render())
        if len(self._reasons) < _MOST_REASONS:
            self._reasons.add(words)
        kind = words if words in self._reasons else None
        self.unfitted += groups
        self.add(groups, Note(_UNFITTED, reason, self._grouping.names), kind)

    def add_fit(self, group: int, design: Design, notes: Sequence[Note]) -> None:
        for note in notes:
            if note.code not in _ABOUT_ROWS and note not in design.recipe.notes:
                self.add([group], note)
        for variable in contrasted_factors(design):
            levels = design.levels(variable) or ()
            if len(levels) > 1:
                self.add_reference(variable, levels[0], [group])

    def add_clusters(self, groups: Indices, counts: Indices, options: Options) -> None:
        """Notes the groups with few clusters. Without `cluster`, those are the times of a panel."""
        if (few := counts < FEW_CLUSTERS).any():
            key = "clustering.few_clusters" if options.clusters else "periods.few_times"
            note = Note("few_clusters", Text(key, count=int(counts[few][0])))
            self.add(groups[few].tolist(), note)

    def add_reference(self, factor: Variable, level: str, groups: Sequence[int]) -> None:
        self._references[factor].setdefault(level, []).extend(groups)

    def summed_up(self) -> tuple[dict[str, list[int]], list[Note]]:
        """The groups by the code of each note, and the notes."""
        marked: dict[str, list[int]] = {}
        notes = []
        for finding in self._found.values():
            code, groups = finding.example.code, sorted(finding.groups)
            marked.setdefault(code, []).extend(groups)
            text = Text(
                "groups.not_fitted" if code == _UNFITTED else "groups.finding",
                count=len(groups),
                groups=self.names(groups),
                group=self._grouping.name(self._keys[finding.first]),
                example=finding.example.text,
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

    def names(self, groups: Sequence[int], most: int = 10) -> Text | list[Text]:
        shown = [self._grouping.name(self._keys[group]) for group in groups[:most]]
        return some(shown, most, len(groups))


def contrasted_factors(design: Design) -> list[Variable]:
    codings = (coding for columns in design.layout for coding in columns.codings)
    return list(dict.fromkeys(coding.variable for coding in codings if coding.contrast))
