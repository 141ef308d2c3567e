"""The step from formulas or fits, and a way to hold rows out, to the rows of each model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from betahat.analyses.validate.scheme import Scheme
from betahat.api.inputs import Job, chosen, prepare
from betahat.data.blocks import Kind, Source, underlying
from betahat.errors import DataError, OptionError
from betahat.estimators import ESTIMATORS
from betahat.messages import Mention, Text
from betahat.model.model import Model
from betahat.options import options_of
from betahat.passes.engine import Dataset
from betahat.passes.opening import DATA_OPTIONS
from betahat.passes.rows import Rows
from betahat.results.fit import Fit


def prepare_models(
    command: str,
    models: Sequence[str | Fit],
    data: Any,
    options: Mapping[str, Any],
    splitting: Mapping[str, Any],
    **own: Any,
) -> tuple[Job, list[Rows], Scheme]:
    """A fit brings its own data and options, unless others are given.

    `splitting` has the options of a `Scheme`, and `own` the command's others, for its origin.
    """
    fits = [model for model in models if isinstance(model, Fit)]
    if data is None and not fits:
        raise OptionError(Text("validation.needs_data", command=command))
    formulas = [_formula_of(m) if isinstance(m, Fit) else m for m in models]
    given, variants = _agreed_options(fits, chosen(options))
    records = [m.model.options.searched if isinstance(m, Fit) else None for m in models]
    if records[0] and all(record == records[0] for record in records):
        given.setdefault("searched", records[0])
    if data is None:
        data = _shared_source([fit.model for fit in fits])
        given = {k: v for k, v in fits[0].origin.options.items() if k in DATA_OPTIONS} | given
    if given.get("unit") is not None and splitting["time"] not in (None, "none"):
        # Beside `unit` it orders the model's rows, and holds rows out only where that suits it.
        given["time"], splitting = splitting["time"], {**splitting, "time": None}
    scheme = Scheme.of(splitting)
    job = prepare(command, formulas, data, given, **scheme.given | own)
    source, found = job.data.source, []
    scheme = scheme.spelled_as_in(source)
    # A formula is fitted as the last fit before it is, or else as the first.
    places = [max(count - 1, 0) for count in accumulate(isinstance(m, Fit) for m in models)]
    each = tuple(variants[place] if fits else {} for place in places)
    if fits and scheme.follows_trend is False and job.options.time:
        # Only a fit can bring its `time` to a job that is asked for with none.
        each = tuple({**variant, "time": job.options.time} for variant in each)
    job = replace(job, origin=replace(job.origin, variants=each if any(each) else ()))
    for formula, record, variant in zip(formulas, records, each, strict=True):
        recipe = scheme.bind(formula, source, partial(job.bind, **variant))
        if record:
            recipe = replace(recipe, options=replace(recipe.options, searched=record))
        found.append(Rows.of(job.data, recipe))
    return job, found, scheme


def _formula_of(fit: Fit) -> str:
    formula = fit.model.formula
    return formula.expanded if formula.has_dot else formula.text


def _agreed_options(
    fits: Sequence[Fit], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The options that the fits share, and each one's others. One that is `given` overrules them.

    Only their estimators' options may differ, and only if they take the response for the same.
    """
    agreed, own = dict(given), [vars(f.model.options) | vars(f.model.estimator) for f in fits]
    # A fit whose estimator lacks an option, such as a family, was made without it.
    defaults = {name: option.default for name, option in options_of(*ESTIMATORS).items()}
    names = dict.fromkeys(name for options in own for name in options)
    variants: list[dict[str, Any]] = [{} for _ in fits]
    are_rivals = len({fit.model.estimator.outcome for fit in fits}) == 1
    # The link follows from other options, so it is the last to be blamed.
    for name in sorted(names, key=lambda name: name == "link"):
        if name in given or name == "searched":
            continue
        values = [(defaults | options)[name] for options in own]
        if are_rivals and name in defaults and values.count(values[0]) < len(values):
            for variant, value in zip(variants, values, strict=True):
                variant.update({} if value == defaults[name] else {name: value})
            continue
        values = [value for i, value in enumerate(values) if value not in values[:i]]
        if len(values) > 1:
            values = [Text("validation.not_set") if each is None else each for each in values]
            raise OptionError(
                Text("validation.options_differ", option=Mention(name), values=values)
            )
        agreed[name] = values[0]
    return agreed, variants


def _shared_source(models: Sequence[Model]) -> Source:
    """The table of one of the models, once the others are shown to have been fitted to it too."""
    needed = {c.name for m in models for c in underlying(m.design.recipe.columns.values())}
    tables = [model.training_rows.data for model in models]
    other_data = DataError(Text("validation.data_differ"))
    if not (tables := [table for table in tables if needed <= set(table.source.names)]):
        raise other_data
    data = next((table for table in tables if not any(_read_otherwise(table, models))), None)
    if data is None:
        name = next(_read_otherwise(tables[0], models))
        raise OptionError(Text("validation.read_differently", column=name))
    for model in models:
        rows = model.training_rows
        if rows.source is not data.source:
            data.source.expect(list(rows.recipe.columns))
            try:
                # Any pass over a model's rows confirms that they are the ones that were fitted.
                replace(model, rows=replace(rows, data=data)).reduce(bool)
            except DataError:
                raise other_data from None
    return data.source


def _read_otherwise(data: Dataset, models: Sequence[Model]) -> Iterator[str]:
    """The columns to which a model's own `codes` or `read_as` gave another kind."""
    for rows in (model.training_rows for model in models):
        columns = underlying(rows.recipe.columns.values())
        data.source.expect([column.name for column in columns])
        for name, as_levels in ((c.name, c.kind is Kind.TEXT) for c in columns):
            ours, theirs = (s.column(name, as_levels=as_levels) for s in (rows.source, data.source))
            if ours.kind is not theirs.kind:
                yield name
