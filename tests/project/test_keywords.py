"""`keywords.py` follows from the declared options. Run this file to write it again."""

from pathlib import Path

import betahat as bh
from betahat.commands import COMMANDS, FITTING, LOOK, READING, LanguageOption, declared

PATH = Path(bh.__file__).with_name("keywords.py")
HEAD = '''"""The keywords behind `**options`, for type checkers and editors.

`python tests/project/test_keywords.py` writes this file from the declared options.
"""

from typing import Any, TypedDict
'''


def annotation(option):
    """An option that takes text also takes numbers, lists or arrays, as suits it."""
    if option.is_repeatable or option.is_mapping or (str in option.types and not option.choices):
        return "Any"
    return " | ".join([*(kind.__name__ for kind in option.types), "None"])


def written():
    reading, fitting = declared(*READING), declared(*FITTING)
    time = {"time": fitting.pop("time")}
    # The functions that hold rows out have a `time` of their own.
    groups = [("Reading", "TypedDict", reading), ("Model", "ReadingKeywords", fitting)]
    groups += [
        ("Fit", "ModelKeywords", time),
        ("Report", "TypedDict", declared(*LOOK, LanguageOption)),
    ]
    for name in ("describe", "table1", "reliability", "loadings", "correlate"):
        groups.append((name.title(), "ReadingKeywords", COMMANDS[name].own_options()))
    classes = [
        f"class {name}Keywords({base}, total=False):\n"
        + "".join(f"    {key}: {annotation(option)}\n" for key, option in options.items())
        for name, base, options in groups
    ]
    return "\n\n".join([HEAD, *classes])


def test_the_keywords_are_those_that_are_declared():
    assert PATH.read_text(encoding="utf-8") == written(), f"Run python {__file__}"


if __name__ == "__main__":
    PATH.write_text(written(), encoding="utf-8", newline="\n")
