"""The derived columns that move when another predictor is set, as `x2 = x**2` does with `x`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from betahat.data.blocks import Block, Cells, Column, Kind
from betahat.design.derivation import Steps, converted
from betahat.design.kinds import branches, compared, is_factor
from betahat.formula import Call, Expression, Formula, Name, Variable
from betahat.formula.functions import CALENDAR, function_of, unwrapped
from betahat.formula.terms import columns_of

# Setting a column changes no row's gap, and a month is set apart from its date.
_APART = ("missing", *CALENDAR)


@dataclass(frozen=True, eq=False)
class Ties:
    """A derived column is tied if it is a smooth function of other predictors alone.

    A group such as `age >= 65`, or `post - pre` beside `pre`, is a variable in its own right.
    """

    steps: Mapping[str, Steps]
    """For each tied column, its steps from the columns that can be set."""
    columns: Mapping[str, Column]
    """The model's, and the further inputs of those steps."""

    @classmethod
    def of(cls, formula: Formula, columns: Mapping[str, Column]) -> Self:
        names = columns_of((*formula.variables, *formula.offsets))
        derived = {name: Steps.of(own) for name in names if (own := columns[name].derivation)}
        bare = {unwrapped(variable.expression) for variable in formula.variables}
        held = columns_of(formula.variables) if derived else ()
        held = tuple(n for n in held if columns[n].kind is not Kind.TEXT or Name(n) in bare)
        # Without x, its transforms such as x - 5 and (x - 5)**2 still cannot move apart.
        origins = {name: _origins(name, derived.get(name)) for name in held}
        smooth = {name: steps for name, steps in derived.items() if _is_smooth(Name(name), steps)}
        moving = set(held)
        for name, steps in smooth.items():
            others = {each for other, own in origins.items() if other != name for each in own}
            if (sources := set(_sources(name, steps, others))) <= others:
                moving |= sources
        whole = [n for n, steps in smooth.items() if {*_sources(n, steps, moving - {n})} <= moving]
        settable = moving.difference(whole)
        tied = {name: _from(settable, name, derived[name]) for name in whole}
        further = {name: c for steps in tied.values() for name, c in steps.inputs.items()}
        return cls(tied, {**further, **columns})

    def behind(self, *variables: Variable) -> tuple[str, ...]:
        """Their columns, with its inputs in the place of a tied one."""
        own = (self.steps[n].inputs if n in self.steps else [n] for n in columns_of(variables))
        return tuple(dict.fromkeys(name for names in own for name in names))

    def parts(self, variable: Variable) -> Iterator[Expression]:
        """Every part of it, and of the steps of its tied columns."""
        yield from variable.expression.walk()
        for name in self.steps.keys() & variable.expression.columns:
            for expression in self.steps[name].expressions.values():
                yield from expression.walk()

    def completed(self, block: Block, variables: Iterable[Variable]) -> Block:
        """A block that has the columns `behind` these variables, with their tied ones."""

        def read(cells: Mapping[str, Cells], steps: Steps) -> dict[str, Cells]:
            inputs = ((name, own) for name, own in steps.inputs.items() if name in cells)
            return {n: converted(cells[n], self.columns[n], own, block) for n, own in inputs}

        cells = dict(block.cells)
        for name in self.steps.keys() & columns_of(variables):
            steps = self.steps[name]
            given = Block(block.size, read(cells, steps), unmoved=read(block.unmoved, steps))
            found = steps(given, refuses=False).cells[name]
            cells[name] = converted(found, steps.columns[name], self.columns[name], block)
        return replace(block, cells=cells)


def _origins(name: str, steps: Steps | None) -> list[str]:
    """The column, and those of which it is a plain transform, such as a logarithm."""
    step = steps.expressions.get(name) if steps else None
    if step is None or len(step.columns) > 1:
        return [name]
    traits = ((compared(part), function_of(part)) for part in step.walk())
    if any(tests or f.takes is not Kind.NUMBER or f.stands == "derive" for tests, f in traits):
        return [name]
    return [name, *_origins(step.columns[0], steps)]


def _sources(name: str, steps: Steps, known: Collection[str]) -> Iterator[str]:
    """The nearest `known` columns from which it is computed, or else the raw ones."""
    if name in known or name not in steps.expressions:
        yield name
    else:
        for each in steps.expressions[name].columns:
            yield from _sources(each, steps, known)


def _is_smooth(part: Expression, steps: Steps) -> bool:
    """Whether a small change of some raw column moves it."""
    if isinstance(part, Name):
        step = steps.expressions.get(part.name)
        return step is None or _is_smooth(step, steps)
    if is_factor(part, steps.columns) or (isinstance(part, Call) and part.function in _APART):
        return False
    return any(_is_smooth(each, steps) for each in branches(part) or part.operands)


def _from(settable: Collection[str], name: str, steps: Steps) -> Steps:
    """The steps from these columns to `name`."""
    needed = {name}
    for step, expression in reversed([*steps.expressions.items()]):
        if step in needed and step not in settable:
            needed.update(expression.columns)
    moved = {n: each for n, each in steps.expressions.items() if n in needed and n not in settable}
    return Steps(
        moved, steps.columns, {n: steps.columns[n] for n in steps.columns if n in needed - {*moved}}
    )
