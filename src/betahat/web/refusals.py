"""The errors of a request that have an HTTP status of their own."""

from betahat.errors import BetahatError
from betahat.messages import Text


class Refusal(BetahatError):
    def __init__(self, status: int, text: Text) -> None:
        super().__init__(text)
        self.status = status
