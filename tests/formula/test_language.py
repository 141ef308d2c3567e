import unicodedata

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import betahat as bh
from betahat.formula import quote, read_formula

NAMES = ("y", "a", "b", "c", "pm2.5", "class", "in", "not", "C", "log", "공부 시간", "1인가구")
RNG = np.random.default_rng(7)
TABLE = pd.DataFrame(
    {
        **{name: RNG.uniform(1, 5, 400) for name in "yabc"},
        "g": RNG.choice(list("pqr"), 400),
        "h": RNG.choice(list("uv"), 400),
        "k": RNG.integers(1, 8, 400),
    }
)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("b:a + c + a:b", "c b:a"),
        ("(a + b + c)**2 - a:c", "a b c a:b b:c"),
        ("(a + b)^5", "a b a:b"),
        ("(a + b):(c + C)", "a:c a:C b:c b:C"),
        ("a + `a` + Q('a') + A", "a"),
        ("log(a) + np.log(a) + log + C(C)", "log(a) log C(C)"),
        ("pm2.5 + class + in + not + 1인가구", "pm2.5 class in not 1인가구"),
    ],
)
def test_terms_expand_in_rs_order(right, terms):
    assert [term.label for term in read_formula(f"y ~ {right}", NAMES).terms] == terms.split()


@pytest.mark.parametrize(
    ("right", "intercept"),
    [("a", True), ("a - 1", False), ("0 + a", False), ("-1 + a", False), ("a - 1 + 1", True)],
)
def test_the_intercept_follows_the_last_word(right, intercept):
    assert read_formula(f"y ~ {right}", NAMES).intercept is intercept


def test_the_dot_leaves_out_the_response_and_the_reserved_columns():
    formula = read_formula("log(y) ~ . - b", ("y", "a", "b", "w", "공부 시간"), ("w",))
    assert formula.expanded == "log(y) ~ a + `공부 시간`"


def test_decomposed_hangul_names_the_same_column():
    formula = read_formula(unicodedata.normalize("NFD", "y ~ `공부 시간`"), NAMES)
    assert formula.terms[0].columns == ("공부 시간",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ a**2", "I(a**2)"),
        ("y ~ a ^ 2", "I(a**2)"),
        ("y ~ a * a", "I(a * a)"),
        ("y ~ a / b", "I(a / b)"),
        ("y ~ 2 * a", "I(2 * a)"),
        ("y - a ~ b", "I(y - a)"),
        ("y ~ a + y", "response y"),
        ("y ~ a + clas", "Did you mean class"),
        ("y ~ i.a", "Did you mean C(a)"),
        ("y ~ L2.a", "Did you mean lag(a, 2)"),
        ("y ~ a + 공부 시간", "`공부 시간`"),
        ("y ~ a + (b", "ends too early"),
        ("y ~ a $ b", "character 7"),
        ("y ~ __import__('os').system('true')", "character"),
        ("y ~ eval('1')", "no function 'eval'"),
        ("y ~ np.foolog(a)", "no function"),
        ("y ~ poly(a, 2.5)", "poly(x, degree)"),
        ("y ~ log(a, 2)", "one argument"),
        ("y ~ 'a'", "without quotes"),
        ("a + b", "~"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nested"),
        ("y ~ " + "a + " * 60_000 + "a", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_refused_with_the_way_out(text, words):
    with pytest.raises(bh.BetahatError) as refusal:
        read_formula(text, NAMES)
    assert words in str(refusal.value)


@pytest.mark.parametrize("right", ["(.)**30", ".*.*.*.*.", "(.)**1e300"])
def test_an_explosion_of_terms_is_refused(right):
    with pytest.raises(bh.BetahatError, match="too many terms"):
        read_formula(f"x0 ~ {right}", tuple(f"x{i}" for i in range(40)))


@given(st.text(min_size=1, max_size=8).map(lambda name: unicodedata.normalize("NFC", name)))
def test_any_name_can_be_quoted(name):
    response = name + "y"
    formula = read_formula(f"{quote(response)} ~ {quote(name)}", (response, name))
    assert formula.terms[0].columns == (name,)


WORDS = ["a", "b", "g", "k", "y", "0", "1", "2", "1e999", ".", "'p'", "True"]
FUNCTIONS = ["", "-", "not ", "I", "C", "log", "poly", "bs", "center", "scale", "Q", "month", "exp"]
OPERATORS = ["+", "-", "*", ":", "**", "/", ",", "==", ">", " in ", " and ", "=", ", ref=", ", df="]
EXPRESSIONS = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: st.one_of(
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner),
        st.builds("{}{}{}".format, inner, st.sampled_from(OPERATORS), inner),
    ),
    max_leaves=5,
)


@settings(max_examples=600)
@given(
    text=EXPRESSIONS | st.text(max_size=12),
    role=st.sampled_from(["term", "inner", "response", "where"]),
)
def test_fuzzed_text_gives_a_fit_or_an_error(text, role):
    formula = {"term": f"y ~ {text}", "inner": f"y ~ I({text})", "response": f"{text} ~ c"}
    try:
        fit = bh.ols(formula.get(role, "y ~ a"), TABLE, where=text if role == "where" else None)
    except bh.BetahatError as error:
        assert error.text.render("ko")  # noqa: PT017
    else:
        assert len(fit.predict(TABLE)) == len(TABLE)


VARIABLES = ["a", "log(b)", "I(c**2)", "g", "h", "C(k)", "poly(c, 2)", "bs(b, df=4)", "center(a)"]


def whole_crossings(variables):
    return st.lists(
        st.lists(st.sampled_from(variables), min_size=1, max_size=2, unique=True),
        min_size=1,
        max_size=3,
    )


def both_designs(crossings, intercept):
    right = " + ".join("*".join(variables) for variables in crossings) + (
        "" if intercept else " - 1"
    )
    model = bh.ols(f"y ~ {right}", TABLE).model
    ours = model.reduce(lambda rows: rows.matrix.to_array())
    return pd.DataFrame(ours, columns=model.design.names), model_matrix(right, TABLE)


@given(whole_crossings(VARIABLES), st.booleans())
def test_the_design_spans_what_formulaics_does(crossings, intercept):
    ours, theirs = both_designs(crossings, intercept)
    rank = np.linalg.matrix_rank
    assert rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


@given(whole_crossings(VARIABLES[:-1]))
def test_the_columns_are_formulaics(crossings):
    def named(table):
        return {frozenset(name.replace(" ", "").split(":")): table[name] for name in table}

    ours, theirs = map(named, both_designs(crossings, True))
    assert ours.keys() == theirs.keys()
    for name, column in ours.items():
        assert_allclose(column, theirs[name], atol=1e-12)
