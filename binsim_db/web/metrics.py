"""What Prometheus is told. No label holds a name or a key."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.responses import Response

from binsim_db.web.service import Service

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._seconds = Histogram(
            "binsim_request_seconds", "Time to answer.", ["operation", "status"], buckets=SECONDS, registry=registry
        )
        taken = Gauge("binsim_requests_admitted", "Requests that run or wait.", ["lane"], registry=registry)
        capacity = Gauge("binsim_requests_capacity", "How many may run or wait.", ["lane"], registry=registry)
        for name, lane in service.lanes.items():
            taken.labels(name).set_function(lambda lane=lane: lane.taken)  # type: ignore[misc]
            capacity.labels(name).set(lane.capacity)
        size = service.preloader.size
        Gauge("binsim_preloaded_bytes", "As loaded.", registry=registry).set_function(lambda: size().bytes)
        Gauge("binsim_preloaded_objects", "As loaded.", registry=registry).set_function(lambda: size().objects)

    def record(self, operation: str, status: int, seconds: float) -> None:
        self._seconds.labels(operation, status).observe(seconds)

    def response(self) -> Response:
        return Response(generate_latest(self._registry), media_type="text/plain; version=0.0.4")
