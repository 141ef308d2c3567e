"""The few findings that a summary carries unasked."""

from betahat.errors import Note
from betahat.result.model import Model, once


@once
def findings(model: Model) -> list[Note]:
    return []
