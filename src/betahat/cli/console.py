"""Results to standard output; progress and errors to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from betahat import progress
from betahat.messages import Language, Text, worded_for

if TYPE_CHECKING:
    from betahat.results.base import Result

# Work that ends sooner than this shows no progress bar.
_PATIENCE = 0.7


@dataclass
class Preferences:
    language: Language = "en"
    as_json: bool = False


preferences = Preferences()


def rendered(result: "Result") -> str:
    if not preferences.as_json:
        return result.summary(preferences.language)
    is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    content = result.to_dict(preferences.language)
    return json.dumps(content, ensure_ascii=not is_unicode, allow_nan=False)


def complain(message: Text) -> None:
    with worded_for("command"):
        text = Text("command.error", message=message).render(preferences.language)
    print(
        "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), file=sys.stderr
    )


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, a bar for work that takes a while."""
    began = time.monotonic()
    bars: list[Any] = []

    def update(task: Text, fraction: float | None) -> None:
        if not bars and time.monotonic() - began > _PATIENCE:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
            )
            bar = Progress(*columns, console=Console(stderr=True), transient=True)
            bars.extend([stack.enter_context(bar), bar.add_task("", total=1)])
        if bars:
            description = task.render(preferences.language)
            bars[0].update(bars[1], description=description, completed=fraction or 0)

    with ExitStack() as stack, progress.listening(update if sys.stderr.isatty() else None):
        yield
