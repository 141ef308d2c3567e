"""One model of a document, and a renderer for each format."""

# mypy: implicit-reexport
# ruff: noqa: F401

from betahat.tables.document import (
    TERM,
    Block,
    Cell,
    Code,
    Document,
    Fact,
    Facts,
    Heading,
    Notes,
    Paragraph,
    Picture,
    Row,
    Symbol,
    Table,
    TableColumn,
    Words,
    explained,
    headed,
)
from betahat.tables.html import stylesheet, to_html, to_notebook
from betahat.tables.numbers import (
    STYLES,
    Number,
    Style,
    count,
    estimate,
    margin,
    p_clause,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)
from betahat.tables.text import to_text
from betahat.tables.writing import SUFFIXES, Extent, check_target, extent_of, write
