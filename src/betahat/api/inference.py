"""A fit's tests and tables."""

from betahat.api.base import HasModel


class InferenceMethods(HasModel):
    pass
