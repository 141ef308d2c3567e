"""The content of a model file of an earlier format, as today's format holds it."""

from typing import Any

_SOLUTION = ("estimates", "centered", "shift", "rss", "triangle")


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew least squares alone."""
    return {
        **{key: value for key, value in content.items() if key not in _SOLUTION},
        "estimator": {"name": "ols", "options": {}},
        "estimate": {key: content[key] for key in _SOLUTION},
        "remembered": {},
    }
