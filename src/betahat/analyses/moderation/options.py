"""The options of `moderate`."""

from dataclasses import dataclass

from betahat.options import OptionGroup, option


@dataclass(frozen=True)
class ModerationOptions(OptionGroup):
    cause: str | None = option(placeholder="TERM")
    moderator: str | None = option(placeholder="TERM")
    center: bool = option(False)
    at: tuple[float | str, ...] = option((), placeholder="VALUE", words="moderator_at")
