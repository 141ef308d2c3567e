"""Results to standard output; progress and errors to standard error."""

import io
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from betahat import progress
from betahat.errors import BetahatError
from betahat.messages import Language, Text

if TYPE_CHECKING:
    from betahat.results.base import Result

# Work that ends sooner than this shows no progress bar.
_PATIENCE = 0.7


@dataclass(frozen=True)
class Terminal:
    language: Language
    as_json: bool

    def __post_init__(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a file or a pipe its code page, which may have no Hangul. JSON
                # needs no more than ASCII, so the program that reads it may assume any encoding.
                is_json = self.as_json and stream is sys.stdout
                keeps = is_json or stream.isatty() or "PYTHONIOENCODING" in os.environ
                stream.reconfigure(encoding=None if keeps else "utf-8", errors="backslashreplace")

    def rendered(self, result: "Result") -> str:
        if self.as_json:
            return self.dumped(result.to_dict(self.language))
        return result.summary(self.language)

    def dumped(self, content: Mapping[str, Any]) -> str:
        is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
        return json.dumps(content, ensure_ascii=not is_unicode, allow_nan=False)

    def say(self, text: str) -> None:
        try:
            print(text, flush=True)
        except OSError as error:
            # Python would try what is left in the buffer again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                sys.exit(1)
            raise BetahatError(Text("command.cannot_print", reason=error.strerror)) from None

    def aside(self, message: Text) -> None:
        """A message that stays out of the result on standard output."""
        text = message.render(self.language)
        shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
        print(shown, file=sys.stderr)

    def complain(self, message: Text) -> None:
        self.aside(Text("command.error", message=message))

    @contextmanager
    def progress_bar(self) -> Iterator[None]:
        """On a terminal, a bar for work that takes a while."""
        began = time.monotonic()
        bars: list[Any] = []

        def update(task: Text, fraction: float | None) -> None:
            if not bars and time.monotonic() - began > _PATIENCE:
                import rich.console
                from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

                title = TextColumn("{task.description}", markup=False)
                screen = rich.console.Console(stderr=True)
                bar = Progress(
                    title, BarColumn(), TaskProgressColumn(), console=screen, transient=True
                )
                bars.extend([stack.enter_context(bar), bar.add_task("", total=1)])
            if bars:
                description = task.render(self.language)
                bars[0].update(bars[1], description=description, completed=fraction or 0)

        with ExitStack() as stack, progress.listening(update if sys.stderr.isatty() else None):
            yield
