import pytest
from estimators.examples import EXAMPLES, MINIMAL, TABLE
from estimators.minimal import Logit, Plain

from betahat.estimators import ESTIMATORS


@pytest.fixture(autouse=True)
def minimal_estimators():
    registered = list(ESTIMATORS)
    ESTIMATORS[:0] = [Plain, Logit]
    yield
    ESTIMATORS[:] = registered


@pytest.fixture(params=[*EXAMPLES, *MINIMAL], ids=str)
def example(request):
    return request.param


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("estimators") / "table.csv"
    TABLE.write_csv(path)
    return path
