"""Who can do what, and what the service gives away."""

import re
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from binsim_db.core import limits

READING = {"search", "search_many", "compare", "related", "recommend", "suggest", "get_many"}
READING |= {"cluster", "pairs", "matrix", "plot", "titles"}


@pytest.fixture
def stranger(service):
    with httpx.Client(base_url=service.url, trust_env=False) as client:
        yield client


@pytest.fixture
def operations(api):
    paths = api.get("/openapi.json").json()["paths"]
    return [(method, re.sub("{.*?}", "x", path)) for path, methods in paths.items() for method in methods]


def raw(service, request):
    address = urlsplit(service.url)
    with socket.create_connection((address.hostname, address.port), 20) as connection:
        connection.sendall(request.encode())
        return connection.recv(4096).decode()


def test_everything_but_health_needs_a_token(service, stranger, operations):
    assert urlsplit(service.url).hostname == "127.0.0.1"
    assert stranger.get("/health").json() == {"status": "ok"}
    others = [("get", path) for path in ("/", "/index.html", "/metrics", "/api/openapi.json", "/api", "/api/none")]
    for method, path in operations + others:
        for headers in ({}, {"Authorization": "Bearer"}, {"Authorization": f"Bearer {service.token[:-1]}"}):
            assert stranger.request(method, path, headers=headers).json()["code"] == "unauthorized", path


def test_the_links_cookie_opens_only_the_page(service, stranger):
    refused = stranger.get("/?token=wrong", headers={"Accept": "text/html"})
    assert (refused.status_code, "<form>" in refused.text, dict(stranger.cookies)) == (401, True, {})
    page = stranger.get(service.link)
    assert "script-src 'self'" in page.headers["content-security-policy"]
    assert service.token not in str(page.headers) + page.text
    assert stranger.get("/").status_code == 200
    (cookie,) = stranger.cookies.values()
    assert stranger.get("/api/collections").status_code == 401
    assert stranger.get("/api/collections", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401
    assert stranger.get(f"/api/collections?token={service.token}").status_code == 401
    for path in ("/%2e%2e/app.py", "/..%2fapp.py", "/%00", "/" + "a" * 5000):
        assert stranger.get(path).status_code in (401, 404)


def test_other_sites_are_given_no_leave(stranger):
    asking = {"Origin": "http://example.invalid", "Access-Control-Request-Method": "POST"}
    answer = stranger.options("/api/collections", headers=asking)
    assert not [name for name in answer.headers if name.startswith("access-control")]
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_the_read_token_cannot_write(service, stranger, operations, patients):
    stranger.headers["Authorization"] = f"Bearer {service.read_token}"
    for method, path in operations:
        reads = method == "get" or path.rpartition("/")[2] in READING
        assert (stranger.request(method, path).status_code == 403) != reads, path
    assert stranger.post("/api/collections/patients/search", json={"key": "Jack"}).status_code == 200
    assert stranger.get("/api/about").json()["read_only"]


def test_logs_and_metrics_hold_no_tokens_and_no_data(service, api, patients):
    api.get("/collections/patients/objects/Jack")
    api.post("/collections/patients/search", json={"key": "Jacky"})
    api.post("/collections/m/ingest", files={"file": ("m.smi", "CCO a\nJack( b\n")})
    metrics = api.get(f"{service.url}/metrics").text
    assert 'binsim_request_seconds_count{operation="search",status="404"}' in metrics
    assert not re.search(f"Jack|patients|{service.token}", metrics + service.log.read_text())


def test_sizes_past_a_limit_are_refused(service, api, patients):
    def code(**request):
        answer = api.post("/collections/patients/search", **request)
        return answer.status_code, answer.json()["code"]

    assert code(json={"key": "Jack", "k": limits.MAX_SERVED_MATCHES + 1}) == (422, "limit")
    assert code(content=b" " * (limits.MAX_BODY_BYTES + 1)) == (413, "too_large")
    assert code(content=iter([b" " * limits.MAX_BODY_BYTES, b" "])) == (413, "too_large")
    for text in ("[" * 100_000, "", "[]", b"\xff", '{"key": "\\ud800"}', '{"\\ud800": 1}', '{"min_similarity": NaN}'):
        assert code(content=text)[0] in (400, 422)
    head = f"POST /api/collections/c/ingest HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {service.token}\r\n"
    assert raw(service, f"{head}Content-Length: {limits.MAX_UPLOAD_BYTES + 1}\r\n\r\n").startswith("HTTP/1.1 413")
    for end in ("", "\r\n\r\n"):
        assert "too_large" in raw(service, f"GET /health HTTP/1.1\r\nA: {'a' * limits.MAX_HEADER_BYTES}{end}")
    assert "bad_request" in raw(service, "hello\r\n\r\n")


def test_a_threshold_or_a_tie_cannot_bring_in_everything(api, db):
    db.ingest("c", [["a"]] * (limits.MAX_SERVED_MATCHES + 1))
    query = {"present": ["a"]}
    assert len(api.post("/collections/c/search", json=query).json()["matches"]) == 10
    for more in ({"min_similarity": 0}, {"with_ties": True}, {"vote": "a"}):
        assert api.post("/collections/c/search", json=query | more).json()["code"] == "limit"
    assert api.post("/collections/c/matrix", json={}).json()["code"] == "limit"


def test_idle_connections_cannot_lock_others_out(service, stranger):
    address = urlsplit(service.url)
    held = [
        socket.create_connection((address.hostname, address.port), 20) for _ in range(limits.MAX_SERVED_CONNECTIONS)
    ]
    try:
        assert stranger.get("/health").status_code == 200
        assert held[0].recv(1) == b""
    finally:
        for connection in held:
            connection.close()
