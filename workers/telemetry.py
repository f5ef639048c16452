"""Sets OpenTelemetry up from the standard OTEL_* variables. With no endpoint, none of its SDK is loaded."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from outlast import __version__
from outlast.store.records import Trace


def is_wanted(signal: str) -> bool:
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return bool(endpoint) and os.environ.get(f"OTEL_{signal}_EXPORTER") != "none"


@cache
def export_traces(chosen_ids: Callable[[], Trace | None] = lambda: None) -> Callable[[], object]:
    """Returns what sends the spans that are left."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

    class StoredIds(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return int(ids.trace_id, 16) if (ids := chosen_ids()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return int(ids.span_id, 16) if (ids := chosen_ids()) else super().generate_span_id()

    _name_the_service()
    provider = TracerProvider(id_generator=StoredIds())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):  # A program that uses the SDK keeps its own.
        trace.set_tracer_provider(provider)
    return provider.shutdown


def export_metrics() -> Callable[[], object]:
    from opentelemetry import metrics
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    _name_the_service()
    metrics.set_meter_provider(provider := MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))
    return provider.shutdown


@contextmanager
def submitting() -> Iterator[str]:
    """A client's span. Yields its traceparent, or nothing if no traces are wanted."""
    if not is_wanted("TRACES"):
        yield ""
        return
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    export_traces()
    w3c, carrier = TraceContextTextMapPropagator(), dict[str, str]()
    above = w3c.extract({"traceparent": given}) if (given := os.environ.get("TRACEPARENT")) else None
    quietly = {"record_exception": False, "set_status_on_exception": False}
    with trace.use_span(trace.get_tracer("outlast", __version__).start_span("submit job", above), True, **quietly):
        w3c.inject(carrier)
        yield carrier.get("traceparent", "")


def _name_the_service() -> None:
    if "service.name" not in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""):
        os.environ.setdefault("OTEL_SERVICE_NAME", "outlast")
