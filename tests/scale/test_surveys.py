"""Derived columns and the survey tables give on a cluster what they give on this machine."""

import pytest
from scale.agreeing import assert_same

import betahat as bh

DERIVE = {
    "score": "mean(x, reverse(z, 1, 9), w)",
    "band": "cut(score, 2, 3)",
    "side": "recode(g, ('east', 'west') = 'flank')",
}
JOBS = {
    "fit": lambda data, **on: bh.ols("y ~ score + band + side + g", data, **on),
    "predict": lambda data, derive, **on: bh.ols("y ~ band", data, derive=derive).forecast(
        data, **on
    ),
    "reliability": lambda data, **on: bh.reliability("score", data, **on),
    "loadings": lambda data, **on: bh.loadings(["y", "x", "z", "w"], data, **on),
    "correlate": lambda data, **on: bh.correlate(
        ["y", "z", "score"], data, method="spearman", **on
    ),
    "table1": lambda data, **on: bh.table1(["z", "band"], data, by="side", where="row() > 9", **on),
}


@pytest.mark.parametrize("job", JOBS)
def test_the_answer_is_the_local_one(client, parts, job):
    there, here = JOBS[job](parts, derive=DERIVE, scheduler=client), JOBS[job](parts, derive=DERIVE)
    assert_same(there.to_dict(), here.to_dict())


def test_a_worker_names_the_line_that_is_off_the_scale(client, parts):
    with pytest.raises(bh.BetahatError, match=r"part-0\.csv.*from 1 to 5"):
        bh.ols("y ~ turned", parts, derive={"turned": "reverse(z, 1, 5)"}, scheduler=client)
