"""Load, time, callers who leave, a database that goes away, and stopping."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import islice

import httpx
import psycopg
import pytest

from binsim_db import InputError
from binsim_db.web.options import ServeOptions
from tests.servers import execute, local_server, open_folder
from tests.web.running import running

JACK = {"url": "/collections/patients/search", "json": {"key": "Jack"}}


def until(condition):
    deadline = time.monotonic() + 180  # The service may have a kernel to compile first.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def stalled(url):
    """Whatever touches an object waits meanwhile. It gives a function that counts the statements which do."""
    waiting = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'
        AND query !~ 'FROM binsim.collections'"""  # That one is the preloader's.
    with psycopg.connect(url) as blocker:
        blocker.execute("LOCK binsim._object")
        yield lambda: execute(url, waiting)[0][0]


def metric(service, name):
    lines = service.api.get(f"{service.url}/metrics").text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(name))


def test_a_caller_who_leaves_cancels_the_query_and_the_write(service, api, patients):
    with stalled(service.database_url) as waiting:
        for method, path, body in (("POST", "search", {"key": "Jack"}), ("PUT", "objects/Ann", {"present": ["fever"]})):
            with pytest.raises(httpx.ReadTimeout):
                api.request(method, f"/collections/patients/{path}", json=body, timeout=0.3)
        until(lambda: metric(service, 'binsim_requests_admitted{lane="quick"}') == 0)
        assert waiting() == 0
    assert patients.info().objects == 3
    assert api.post(**JACK).status_code == 200


def test_the_excess_is_shed_and_the_rest_is_answered(service, api, patients):
    capacity = int(metric(service, 'binsim_requests_capacity{lane="quick"}'))
    with ThreadPoolExecutor(capacity + 5) as pool:
        with stalled(service.database_url) as waiting:
            answers = as_completed([pool.submit(api.post, **JACK) for _ in range(capacity + 5)])
            shed = [answer.result() for answer in islice(answers, 5)]
            assert {(answer.status_code, answer.headers["retry-after"]) for answer in shed} == {(429, "1")}
            assert waiting() < 32
            assert api.get(f"{service.url}/health").status_code == 200
        assert [answer.result().status_code for answer in answers] == [200] * capacity


def test_a_load_tells_its_progress(service, api, patients):
    with ThreadPoolExecutor(1) as pool:
        with psycopg.connect(service.database_url) as blocker:
            blocker.execute("LOCK binsim._object IN SHARE MODE")
            load = pool.submit(api.post, "/collections/c/ingest?job=j", files={"file": ("c.baskets", "a,b\nb,c\n")})
            until(lambda: api.get("/jobs/j").json().get("done") == 2)
        assert load.result().json()["added"] == 2
    assert api.get("/jobs/j").status_code == 404


def test_time_limits_and_sigterm(database_url, patients):
    tokens = {"BINSIM_TOKEN": "chosen", "BINSIM_READ_TOKEN": "shared"}
    with running(database_url, "--timeout", 0.5, **tokens) as own, ThreadPoolExecutor(1) as pool:
        assert "chosen" not in own.announced
        with stalled(database_url) as waiting:
            answer = own.api.post(**JACK)
            assert (answer.status_code, answer.json()["code"], waiting()) == (503, "timeout", 0)
            export = pool.submit(own.api.get, "/collections/patients/export")
            until(waiting)
            own.process.terminate()
            until(lambda: is_closed(own))
        assert export.result().text.count("\n") == 4
        assert (own.process.wait(20), own.log.read_text()) == (0, "")


def is_closed(service):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(service.url).port)) != 0


def test_it_starts_on_an_empty_database_and_outlives_a_restart():
    with open_folder() as home, local_server(home, durable=False) as server, running(server.url) as own:
        assert own.api.get("/collections").json() == {"collections": []}
        assert own.api.post(**JACK).status_code == 404
        own.api.post("/collections", json={"name": "patients"})
        own.api.put("/collections/patients/objects/Jack", json={"present": ["fever"]})
        server.stop()
        health = own.api.get(f"{own.url}/health")
        assert (health.status_code, health.json()["message"]) == (503, "The database does not answer.")
        assert own.api.post(**JACK).json()["code"] == "unavailable"
        server.start()
        assert own.api.post(**JACK).status_code == own.api.get(f"{own.url}/health").status_code == 200


def test_a_taken_port_and_unsafe_options_are_refused(service, cli):
    result = cli("serve", "--port", httpx.URL(service.url).port)
    assert (result.exit_code, "Give another --port" in result.output) == (1, True)
    for options in ({"host": ""}, {"token": "a", "read_token": "a"}, {"token": "a b"}, {"timeout": 0}, {"port": -1}):
        with pytest.raises(InputError):
            ServeOptions.of(options)
