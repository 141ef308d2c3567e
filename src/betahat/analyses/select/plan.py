"""What the user asks of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

from betahat.errors import FormulaError, OptionError
from betahat.formula import Formula, Term, read_formula
from betahat.messages import Text, some
from betahat.options import OptionGroup, option

METHODS = ("forward", "backward", "both", "best")
CRITERIA = ("aic", "aicc", "bic", "mse", "adj_r2", "cp", "cv", "p")
ENTER, REMOVE = 0.05, 0.10


@dataclass(frozen=True)
class Plan(OptionGroup):
    """`keep` holds places among the formula's terms. `enter` and `remove` are p-values."""

    method: str = option("forward", choices=METHODS, placeholder="NAME")
    criterion: str = option("aic", choices=CRITERIA, placeholder="NAME")
    keep: frozenset[int] = frozenset()
    enter: float = option(ENTER, limits=(0, 1), placeholder="P")
    remove: float = option(REMOVE, limits=(0, 1), placeholder="P")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion != "p" and (self.enter, self.remove) != (ENTER, REMOVE):
            raise OptionError(Text("selection.thresholds_need_p"))
        if self.method == "both" and self.enter > self.remove:
            values = {"enter": self.enter, "remove": self.remove}
            raise OptionError(Text("selection.enter_above_remove", **values))
        if (self.method, self.criterion) == ("best", "p"):
            raise OptionError(Text("selection.best_by_p"))


def find_terms(typed: Sequence[str], formula: Formula, names: Sequence[str]) -> frozenset[int]:
    """The places of terms, each spelled as a formula or a table would, or by its only column."""
    places = {term: place for place, term in enumerate(formula.terms)}
    found: set[int] = set()
    for text in typed:
        terms = _meant(text, formula, names)
        if not terms or not places.keys() >= set(terms):
            labels = some([term.label for term in formula.terms], 20)
            raise OptionError(Text("selection.not_a_candidate", term=text, candidates=labels))
        found.update(places[term] for term in terms)
    return frozenset(found)


def _meant(text: str, formula: Formula, names: Sequence[str]) -> Sequence[Term]:
    if labelled := [term for term in formula.terms if term.label == text]:
        return labelled
    if len(of_column := [term for term in formula.terms if term.columns == (text,)]) == 1:
        return of_column
    try:
        return read_formula(f"{formula.response.text} ~ {text}", tuple(names)).terms
    except FormulaError:
        return ()
