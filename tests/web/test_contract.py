"""Whatever is sent, the API answers with a result or with a refusal that its description lists."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import status_code_conformance

TABLE = "y,x,g\n" + "".join(f"{i * 7 % 11 + i},{i},{'abc'[i % 3]}\n" for i in range(30))
FORMULA = "y ~ x * g"
EXAMPLES = 8


def test_no_request_is_a_server_error(server):
    schema = schemathesis.openapi.from_dict(server.api.get("/openapi.json").json())
    dataset_id = server.upload(TABLE.encode()).rpartition("/")[2]
    statuses = set()

    def send(case):
        # Left to chance, hardly a request would get past the data set's id.
        if "id" in (case.path_parameters or {}) and case.method.upper() != "DELETE":
            case.path_parameters["id"] = dataset_id
        response = case.call_and_validate(
            base_url=server.url,
            headers={"authorization": f"Bearer {server.token}"},
            checks=[not_a_server_error, status_code_conformance],
        )
        statuses.add(response.status_code)

    for found in schema.get_all_operations():
        operation = found.ok()

        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
        def check(case):
            send(case)
            if isinstance(case.body, dict) and "formula" in case.body:
                # One bad field hides the others, so each is also sent alone, with a sound formula.
                for name, value in list(case.body.items()):
                    case.body = {"formula": FORMULA, name: value}
                    send(case)

        check()
        server.api.put(f"/api/datasets/{dataset_id}/reading", json={}).raise_for_status()
    assert {200, 400, 404, 422} <= statuses
