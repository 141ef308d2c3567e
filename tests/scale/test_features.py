"""Checks, searches, validation and groups give on a cluster what they give on this machine."""

import pytest
from scale.agreeing import assert_same

import betahat as bh

FORMULA = "y ~ x + z + g"
JOBS = {
    "check": lambda data, **on: bh.ols(FORMULA, data, **on).check(),
    "anova": lambda data, **on: bh.ols("y ~ x * g", data, **on).anova(),
    "means": lambda data, **on: bh.ols(FORMULA, data, **on).means("g"),
    "select": lambda data, **on: bh.select("y ~ x + z + g + w", data, holdout=0.2, **on),
    "folds": lambda data, **on: bh.validate(FORMULA, data, folds=4, **on),
    "refitted folds": lambda data, **on: bh.validate("y ~ bs(x, df=4)", data, folds=2, **on),
    "grouped folds": lambda data, **on: bh.validate(FORMULA, data, group="store", folds=3, **on),
    "time": lambda data, **on: bh.validate(FORMULA, data, time="w", folds=2, **on),
    "leave one out": lambda data, **on: bh.validate(FORMULA, data, folds="loo", **on),
    "compare": lambda data, **on: bh.compare(["y ~ x", FORMULA], data, folds=3, **on),
    "suggest": lambda data, **on: bh.suggest("y ~ x + z", data, folds=3, **on),
    "groups": lambda data, **on: bh.ols_by("y ~ x + z", data, by="g", **on),
    "groups with levels": lambda data, **on: bh.ols_by(FORMULA, data, "store", vcov="HC1", **on),
}


@pytest.mark.parametrize("job", JOBS)
def test_the_answer_is_the_local_one(client, parts, job):
    assert_same(JOBS[job](parts, scheduler=client).to_dict(), JOBS[job](parts).to_dict())
