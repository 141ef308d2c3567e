"""A fit's diagnostics."""

from betahat.api.base import HasModel


class CheckMethods(HasModel):
    pass
