"""Sends traces and metrics where OpenTelemetry's variables say, as `adk web` does."""

import os
from collections.abc import Generator
from contextlib import contextmanager

from google.adk.telemetry.setup import maybe_set_otel_providers
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

_FLUSH_MILLISECONDS = 500


@contextmanager
def exporting() -> Generator[None]:
    """A program that has set up its own providers keeps them."""
    if not any(n.startswith("OTEL_EXPORTER_OTLP") and n.endswith("ENDPOINT") for n in os.environ):
        yield
        return
    # ADK would put every prompt, argument and result in its spans.
    os.environ.setdefault("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")
    os.environ.setdefault("OTEL_SERVICE_NAME", "teamport")
    maybe_set_otel_providers(otel_resource=Resource.create())
    try:
        yield
    finally:
        for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
            if isinstance(provider, TracerProvider | MeterProvider):
                provider.force_flush(_FLUSH_MILLISECONDS)
