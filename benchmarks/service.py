"""`binsim serve` on the million molecules: what HTTP adds, how much it answers, and what it does with too much.

The clients are bare sockets on one thread, because they share the cores with the service and PostgreSQL.
"""

import http.client
import json
import os
import re
import secrets
import selectors
import socket
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import cycle

import numpy as np

from benchmarks import datasets
from benchmarks.contest import Contest
from benchmarks.harness import duration, race
from benchmarks.molecules import LABEL

HOST = "127.0.0.1"
CLIENTS = 16
GOAL_PER_SECOND = 800
OVERLOAD = 10
MOST_SOCKETS = 400


@dataclass
class Load:
    seconds: float = 0
    times: dict = field(default_factory=lambda: {200: [], 429: []})
    bodies: Counter = field(default_factory=Counter)  # by the query's number and the answer

    def rate(self, status):
        return len(self.times[status]) / self.seconds

    def slow(self, status):
        return duration(np.percentile(self.times[status], 99)) if self.times[status] else "none"


class Served:
    def __init__(self, port, token):
        self.port, self._token = port, token

    def request(self, query):
        body = json.dumps(query)
        head = f"POST /api/collections/molecules/search HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}"
        return f"{head}\r\nAuthorization: Bearer {self._token}\r\n\r\n{body}".encode()

    def connect(self):
        connection = socket.create_connection((HOST, self.port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def metric(self, name):
        connection = http.client.HTTPConnection(HOST, self.port)
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {self._token}"})
        text = connection.getresponse().read().decode()
        connection.close()
        return float(re.search(rf"^{name} (.*)", text, re.MULTILINE)[1])


@contextmanager
def served(url):
    token = secrets.token_hex()
    environment = os.environ | {"BINSIM_DATABASE_URL": url, "BINSIM_TOKEN": token}
    command = [sys.executable, "-m", "binsim_db", "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Served(int(re.search(r":(\d+)/", process.stdout.readline())[1]), token)
        finally:
            process.terminate()


def receive(connection):
    """An answer's status and body."""
    data = connection.recv(65536)
    while b"\r\n\r\n" not in data:
        data += connection.recv(65536)
    head, _, body = data.partition(b"\r\n\r\n")
    length = int(re.search(rb"content-length: (\d+)", head)[1])
    while len(body) < length:
        body += connection.recv(65536)
    return int(head[9:12]), body


def load(service, requests, clients, seconds, per_second=None):
    """Each client asks again as soon as it has an answer. With `per_second`, they together ask no faster than that."""
    result, numbers, sent = Load(), cycle(range(len(requests))), 0
    free, asked = [service.connect() for _ in range(clients)], {}
    with selectors.DefaultSelector() as selector:
        for connection in free:
            selector.register(connection, selectors.EVENT_READ)
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds or asked:
            while free and elapsed < seconds and (per_second is None or sent < per_second * elapsed):
                connection, number, sent = free.pop(), next(numbers), sent + 1
                asked[connection] = number, time.perf_counter()
                connection.sendall(requests[number])
            for ready, _ in selector.select(0.002):
                status, body = receive(ready.fileobj)
                number, when = asked.pop(ready.fileobj)
                result.times[status].append(time.perf_counter() - when)
                result.bodies[number, body] += status == 200
                free.append(ready.fileobj)
    result.seconds = elapsed
    for connection in free:
        connection.close()
    return result


def run(bench, scale=1.0):
    rows, queries = datasets.molecules()
    rows, seconds = rows[: int(scale * len(rows))], max(1, 10 * scale)
    contest = Contest(bench, LABEL, "molecules", rows, 2048, bench.queries(queries, 200))
    collection = bench.load("molecules", rows, 2048)
    texts = contest.texts(200)
    with served(bench.url) as service, service.connect() as connection:
        collection.preload()
        while not service.metric("binsim_preloaded_objects"):
            time.sleep(0.2)
        requests = [service.request({"bits": bits, "k": 10}) for bits in texts]

        def over_http(request):
            connection.sendall(request)
            return receive(connection)

        (ours, answers), (direct, found) = race(
            (over_http, requests * 3), (lambda bits: collection.search(bits=bits, k=10), texts * 3)
        )
        collection.unload()
        contest.check([[(match.distance,) for match in matches] for matches in found[:20]], "asymmetric", 10)
        assert [json.loads(body)["matches"] for _, body in answers] == [list(map(asdict, each)) for each in found]
        ours, direct = statistics.median(ours), statistics.median(direct)
        added = f"{(ours - direct) * 1000:.2f} ms, from {duration(direct)} to {duration(ours)} (goal: 1 ms)"
        bench.note(LABEL, "what HTTP adds to the median of a preloaded search, k = 10", added)

        def checked(clients, seconds, per_second=None):
            result = load(service, requests, clients, seconds, per_second)
            assert all(body == answers[number][1] for number, body in +result.bodies)
            return result

        busy = checked(CLIENTS, seconds)
        assert not busy.times[429]
        rate = f"{busy.rate(200):,.0f} answers a second (goal: {GOAL_PER_SECOND})"
        bench.note(LABEL, f"{CLIENTS} clients", f"{rate}, 99th percentile {busy.slow(200)} (goal: 60 ms)")

        offered = OVERLOAD * GOAL_PER_SECOND
        for task, clients, per_second in (
            (f"{OVERLOAD * CLIENTS} clients that never pause", OVERLOAD * CLIENTS, None),
            (f"{MOST_SOCKETS} clients that offer up to {offered:,} requests a second", MOST_SOCKETS, offered),
        ):
            memory, results = [service.metric("process_resident_memory_bytes")], []
            for _ in range(2):
                results.append(checked(clients, seconds, per_second))
                memory.append(service.metric("process_resident_memory_bytes"))
            last, sizes = results[-1], ", ".join(f"{size / 1e6:.0f}" for size in memory)
            bench.note(
                LABEL,
                task,
                f"{last.rate(200):,.0f} answers a second, 99th percentile {last.slow(200)}; "
                f"{last.rate(429):,.0f} shed with 429, 99th percentile {last.slow(429)}; "
                f"memory before, midway and after: {sizes} MB",
            )
