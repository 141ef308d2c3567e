"""The options of these analyses."""

from dataclasses import dataclass

from betahat.options import OptionGroup, option


@dataclass(frozen=True)
class Filtering(OptionGroup):
    where: str | None = option(placeholder="CONDITION")


@dataclass(frozen=True)
class Extraction(Filtering):
    components: int | None = option(limits=(1, 100))


@dataclass(frozen=True)
class Correlating(Filtering):
    method: str = option("pearson", choices=("pearson", "spearman"), words="correlation")
    listwise: bool = option(False)


@dataclass(frozen=True)
class Splitting(Filtering):
    by: str | None = option(column=True, words="split")
