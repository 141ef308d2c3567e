"""The options of `mediate`."""

from dataclasses import dataclass

from betahat.analyses.moderation.options import ModerationOptions
from betahat.options import option


@dataclass(frozen=True)
class MediationOptions(ModerationOptions):
    mediator: tuple[str, ...] = option((), placeholder="TERM")
    serial: bool = option(False)
    moderates: str | None = option(choices=("a", "b"), placeholder="PATH")
    resamples: int = option(5000, limits=(100, 100_000))
    seed: int = option(0, limits=(0, 2**32 - 1), words="bootstrap_seed")
