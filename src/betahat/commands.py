"""The table of commands, from which come the subcommands, the routes and the reproducing lines.

A command's help is `<name>.help` in the catalogue `commands.toml`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from betahat.errors import OptionError
from betahat.messages import LANGUAGES, Text
from betahat.options import Option, OptionGroup, option, options_of


@dataclass(frozen=True)
class Arguments:
    """What commands take by position."""

    data: str = option(http=False)
    model: str = option(http=False)
    formula: str = option()
    formulas: tuple[str, ...] = option((), placeholder="FORMULA")
    hypothesis: tuple[str, ...] = option(())
    term: str = option()
    items: tuple[str, ...] = option((), placeholder="ITEM")
    columns: tuple[str, ...] = option((), placeholder="COLUMN", words="measures")


@dataclass(frozen=True)
class Outputs:
    """The files that the command line can write a result to."""

    output: str | None = option(http=False, placeholder="FILE", aliases=("-o",))
    columns: tuple[str, ...] = option((), http=False, placeholder="NAMES")
    save: str | None = option(http=False, placeholder="MODEL")
    plot: str | None = option(http=False, placeholder="FILE")
    report: str | None = option(http=False, placeholder="FILE")


@dataclass(frozen=True)
class LanguageOption(OptionGroup):
    lang: str = option("en", choices=LANGUAGES, http=False, placeholder="LANGUAGE")


@dataclass(frozen=True)
class EngineOptions(OptionGroup):
    engine: str = option("local", choices=("local", "dask"), http=False, placeholder="NAME")
    scheduler: str | None = option(http=False, placeholder="ADDRESS")


@dataclass(frozen=True)
class DemoOptions(OptionGroup):
    survey: str | None = option(http=False, placeholder="FILE")


@dataclass(frozen=True)
class DescribeOptions(OptionGroup):
    columns: tuple[str, ...] = option((), placeholder="COLUMN", words="described")


@dataclass(frozen=True)
class GroupOptions(OptionGroup):
    by: tuple[str, ...] = option((), column=True, http=False)


@dataclass(frozen=True)
class AnovaOptions(OptionGroup):
    type: int | str = option(2)


@dataclass(frozen=True)
class CheckOptions(OptionGroup):
    anova_type: int | str = option(2)


def _named_values(typed: list[str]) -> dict[str, list[str]] | list[str]:
    """Values by name, or values alone. A name may hold `=` within brackets."""
    if not any("=" in each for each in typed):
        return typed
    values: dict[str, list[str]] = {}
    for each in typed:
        if not (named := re.fullmatch(r"((?:[^=(]|\(.*?\))+)=(.*)", each)):
            raise OptionError(Text("inference.at_needs_names"))
        values.setdefault(named[1].strip(), []).append(named[2].strip())
    return values


@dataclass(frozen=True)
class MeansOptions(OptionGroup):
    by: tuple[str, ...] = option((), placeholder="TERM", words="within")
    at: Mapping[str, tuple[bool | float | str, ...]] | tuple[float | str, ...] = option(
        (), parse=_named_values
    )


@dataclass(frozen=True)
class SearchOptions(OptionGroup):
    keep: tuple[str, ...] = option((), placeholder="TERM")
    stability: int | None = option(limits=(1, 10_000))


@dataclass(frozen=True)
class BootstrapOptions(OptionGroup):
    terms: tuple[str, ...] = option((), placeholder="TERM", aliases=("--term",))
    resamples: int = option(9999, limits=(99, 100_000))
    seed: int = option(0, limits=(0, 2**32 - 1))


@dataclass(frozen=True)
class PlotOptions(OptionGroup):
    kind: str = option(
        "residuals",
        choices=(
            *("partial", "ccpr", "residuals", "influence", "coefficients", "effects"),
            *("path", "error", "roc", "calibration", "event", "groups"),
        ),
    )
    terms: tuple[str, ...] = option((), placeholder="TERM", aliases=("--term",))


@dataclass(frozen=True)
class ForecastOptions(OptionGroup):
    interval: str = option(
        "prediction", choices=("prediction", "classical", "confidence"), placeholder="KIND"
    )
    level: float | None = option(placeholder="SHARE", words="forecast_level")
    horizon: int | None = option(limits=(1, 100_000))


@dataclass(frozen=True)
class ScoreOptions(OptionGroup):
    by: tuple[str, ...] = option((), column=True, words="scores_by")
    interval: str = option(
        "prediction",
        choices=("prediction", "classical"),
        placeholder="KIND",
        words="scored_interval",
    )


@dataclass(frozen=True)
class ServerOptions(OptionGroup):
    port: int = option(8000, limits=(0, 65535))
    no_browser: bool = option(False)
    data_dir: str | None = option(placeholder="DIR")
    max_upload: int = option(2000, limits=(1, 10**9), placeholder="MB")


# A group that lives beside its use is named as text, and imported only by a command that has it.
READING = ("data.options:Reading", EngineOptions)
FITTING = ("design.options:Options", "estimators:ESTIMATORS")
LOOK = ("results.reports.look:Look",)
_SCHEME = "analyses.validate.scheme:Scheme"


def declared(*groups: type[Any] | str) -> dict[str, Option]:
    found = [resolve_name(f"betahat.{g}") if isinstance(g, str) else g for g in groups]
    return options_of(*(g for each in found for g in (each if isinstance(each, list) else [each])))


@dataclass(frozen=True)
class Command:
    name: str
    purpose: str
    """The heading under which `betahat --help` lists it."""
    arguments: tuple[str, ...] = ("data", "formula")
    """Fields of `Arguments`, in the order of the command line. Python takes `data` last."""
    groups: tuple[type[Any] | str, ...] = ()
    """Its own options. One that takes data or a formula also has those of reading or fitting."""
    without: tuple[str, ...] = ()
    """Options of those groups that it does not take."""
    writes: tuple[str, ...] = ("report",)
    """Fields of `Outputs`."""
    is_method: bool = False
    """Whether Python has it as a method of a fit, and not as a function of `betahat`."""
    optional: tuple[str, ...] = ()
    """Those of its last arguments that may be left out."""
    is_slow: bool = False
    rest: str | None = None
    """An option of its own whose values may also follow the arguments, without a flag."""
    has_route: bool = True
    """Whether its JSON is served at `POST /api/datasets/{id}/<name>`."""

    @property
    def python_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def fits(self) -> bool:
        return bool({"formula", "formulas"} & {*self.arguments})

    def positional(self) -> dict[str, Option]:
        return {name: options_of(Arguments)[name] for name in self.arguments}

    def own_options(self) -> dict[str, Option]:
        return {k: v for k, v in declared(*self.groups).items() if k not in self.without}

    def look_options(self) -> dict[str, Option]:
        """Less any whose name it uses for an option of its own."""
        look = declared(*LOOK) if "report" in (*self.writes, self.name) else {}
        own = self.own_options() if look else {}
        return {name: each for name, each in look.items() if name not in own}

    def options(self) -> dict[str, Option]:
        """All that its function takes."""
        own = self.own_options()
        shared = declared(*FITTING * self.fits, *READING * ("data" in self.arguments))
        return own | {name: each for name, each in shared.items() if name not in own}


_SURVEY = "analyses.survey.options:"
_OF_TERM = ("data", "formula", "term")
_OF_SEVERAL = ("data", "formulas")
_OF_FOLDS = ("holdout", "repeats")

_TABLE = (
    Command("demo", "start", (), (DemoOptions,), writes=("output",), has_route=False),
    Command("serve", "start", (), (ServerOptions,), writes=(), has_route=False),
    Command("describe", "start", ("data",), (DescribeOptions,), rest="columns"),
    Command("table1", "survey", ("data", "columns"), (f"{_SURVEY}Splitting",)),
    Command("reliability", "survey", ("data", "items"), (f"{_SURVEY}Filtering",)),
    Command("loadings", "survey", ("data", "items"), (f"{_SURVEY}Extraction",)),
    Command("correlate", "survey", ("data", "columns"), (f"{_SURVEY}Correlating",)),
    Command("fit", "fit", groups=(GroupOptions,), writes=("save", "output", "report")),
    Command("check", "fit", groups=(CheckOptions,), writes=("output", "report"), is_method=True),
    Command("vif", "fit", is_method=True),
    Command(
        "plot", "fit", groups=(PlotOptions,), writes=("output",), is_method=True, has_route=False
    ),
    Command("test", "interpret", ("data", "formula", "hypothesis"), is_method=True),
    Command("anova", "interpret", groups=(AnovaOptions,), is_method=True),
    Command("effect-sizes", "interpret", is_method=True),
    Command("wild-bootstrap", "interpret", groups=(BootstrapOptions,), is_method=True),
    Command("marginal-effects", "interpret", is_method=True),
    Command("group-effects", "interpret", writes=("output", "report"), is_method=True),
    Command("means", "interpret", _OF_TERM, (MeansOptions,), is_method=True),
    Command("slopes", "interpret", _OF_TERM, (MeansOptions,), is_method=True),
    Command(
        "moderate",
        "interpret",
        groups=("analyses.moderation.options:ModerationOptions",),
        writes=("plot", "report"),
    ),
    Command(
        "mediate",
        "interpret",
        groups=("analyses.mediation.options:MediationOptions",),
        writes=("plot", "report"),
        is_slow=True,
    ),
    Command(
        "validate",
        "improve",
        groups=(_SCHEME, ScoreOptions),
        writes=("plot", "report"),
        is_slow=True,
    ),
    Command("compare", "improve", _OF_SEVERAL, (_SCHEME,), _OF_FOLDS, is_slow=True),
    Command("suggest", "improve", groups=(_SCHEME,), without=_OF_FOLDS, is_slow=True),
    Command(
        "improve",
        "improve",
        groups=(_SCHEME,),
        without=_OF_FOLDS,
        writes=("save", "report"),
        is_slow=True,
    ),
    Command(
        "select",
        "improve",
        groups=("analyses.select.plan:Plan", SearchOptions, _SCHEME),
        without=("repeats",),
        writes=("save", "plot", "report"),
        is_slow=True,
    ),
    Command(
        "predict",
        "use",
        ("model", "data"),
        (ForecastOptions,),
        (),
        ("output", "columns", "plot", "report"),
        optional=("data",),
        has_route=False,
    ),
    Command("report", "use", _OF_SEVERAL, (GroupOptions,), writes=("output",), has_route=False),
)
COMMANDS = {command.name: command for command in _TABLE}
