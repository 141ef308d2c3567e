"""From a formula's text to its terms. Nothing here is ever evaluated as Python."""

from betahat.formula.expansion import read_condition, read_formula
from betahat.formula.expressions import Call, Chain, Constant, Expression, Name, quote
from betahat.formula.names import find_column
from betahat.formula.terms import Formula, Term, Variable

__all__ = [
    "Call",
    "Chain",
    "Constant",
    "Expression",
    "Formula",
    "Name",
    "Term",
    "Variable",
    "find_column",
    "quote",
    "read_condition",
    "read_formula",
]
