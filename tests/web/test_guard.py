import re
from urllib.parse import unquote

import pytest

from betahat.web.filenames import disk_name, shown_name
from betahat.web.guard import Keys

FORMULA = "count ~ temperature"


def test_every_route_needs_the_token(server):
    paths = server.api.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*?}", "0", path)) for path in paths for method in paths[path]]
    routes += [("get", path) for path in ("/", "/openapi.json", "/static/js/main.js", "/other")]
    assert len(routes) > 20
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer"}):
        with server.client(**headers) as client:
            assert {client.request(*route).status_code for route in routes} == {401}


def test_the_token_can_be_set(server):
    assert server.address == f"{server.url}/?token=s3cret"


def test_the_cookie_opens_the_page_but_no_data(server):
    with server.client() as client:
        first = client.get(server.address)
        assert server.token in first.text
        assert server.token not in first.headers["set-cookie"]
        assert "httponly" in first.headers["set-cookie"].lower()
        again = client.get("/")
        assert again.status_code == client.get("/static/js/main.js").status_code == 200
        assert server.token not in again.text
        assert client.get("/api/datasets", params={"token": server.token}).status_code == 401


def test_an_invitation_admits_once():
    keys = Keys("token")
    code = keys.invitation()
    assert [keys.admits(code), keys.admits(code), keys.admits("")] == [True, False, False]


@pytest.mark.parametrize("host", ["example.org", "localhost.example.org", "127.0.0.1.example.org"])
def test_a_foreign_host_is_refused(server, host):
    response = server.api.get("/api/datasets", headers={"host": host})
    assert response.status_code == 400
    assert "localhost" in response.json()["error"]


def test_only_the_page_s_own_origin_is_taken(server):
    def status(origin):
        return server.api.get("/api/datasets", headers={"origin": origin}).status_code

    assert status(server.url) == 200
    assert {status(o) for o in ("http://example.org", "null", "http://127.0.0.1:1")} == {403}


def test_the_policy_allows_nothing_inline_or_foreign(server):
    for path in ("/", "/api/datasets", "/nothing"):
        headers = server.api.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert not re.search(r"unsafe|http|\*", headers["content-security-policy"])
        assert headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("field", ["engine", "scheduler", "data", "save", "output"])
def test_a_request_names_no_path_or_scheduler(server, bikes, field):
    response = server.api.post(f"{bikes}/fit", json={"formula": FORMULA, field: "x"})
    assert response.status_code == 422
    assert field in response.json()["error"]


def test_only_the_page_s_own_files_are_served(server):
    for name in ("..%2Fapp.py", "%2e%2e/templates/page.html", "js"):
        assert server.api.get(f"/static/{name}").status_code == 404


def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(server):
    before = server.files()
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    chunks = [head, *[b"1,2\n" * 250_000] * 21, b"\r\n--x--\r\n"]
    headers = {"content-type": "multipart/form-data; boundary=x"}
    for content in (b"".join(chunks), iter(chunks)):
        response = server.api.post("/api/datasets", content=content, headers=headers)
        assert response.status_code == 413
        assert "20 MB" in response.json()["error"]
    assert server.files() == before


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("../../up.csv", "up.csv"),
        ("C:\\Users\\me\\표.csv", "표.csv"),
        ("..", "__"),
        ("", "data.csv"),
        ("NUL.csv", "_NUL.csv"),
        ('a"\r\nb*.csv', "a_b_.csv"),
        ("가" * 300 + ".xlsx", "가" * 58 + ".xlsx"),
    ],
)
def test_a_file_s_name_is_made_safe(sent, kept):
    assert disk_name(shown_name(sent)) == kept


def test_a_download_s_name_stays_text(server):
    dataset = server.upload(b"y,x\n1,2\n2,3\n4,4\n", "대여; x=<b>[1].csv")
    response = server.api.post(f"{dataset}/model-file", json={"formula": "y ~ x"})
    plain, encoded = re.fullmatch(
        r"""attachment; filename="([\w.-]+)"; filename\*=UTF-8''([\w%.-]+)""",
        response.headers["content-disposition"],
    ).groups()
    assert plain.endswith("-model.json")
    assert unquote(encoded) == "대여; x=_b_[1]-model.json"
