"""Sends traces and metrics where OpenTelemetry's variables say."""

import logging
import os
from collections.abc import Generator
from contextlib import contextmanager

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider

from teamport.core.errors import SetupError, needing_extra

logger = logging.getLogger(__name__)

_FLUSH_MILLISECONDS = 500


@contextmanager
def exporting() -> Generator[None]:
    """A program that has set up its own providers keeps them."""
    try:
        _start()
    except SetupError as error:  # The variable may be meant for another program.
        logger.warning("%s", error)
    try:
        yield
    finally:
        for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
            if isinstance(provider, TracerProvider | MeterProvider):
                provider.force_flush(_FLUSH_MILLISECONDS)


def _start() -> None:
    traces = _has_endpoint("TRACES") and not isinstance(trace.get_tracer_provider(), TracerProvider)
    meters = _has_endpoint("METRICS") and not isinstance(
        metrics.get_meter_provider(), MeterProvider
    )
    if not (traces or meters):
        return
    with needing_extra("otel", "OTEL_EXPORTER_OTLP_ENDPOINT"):
        from teamport.process import otlp
    os.environ.setdefault("OTEL_SERVICE_NAME", "teamport")
    if traces:
        # ADK would put every prompt, argument and result in its spans.
        os.environ.setdefault("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")
        trace.set_tracer_provider(otlp.tracer_provider())
    if meters:
        metrics.set_meter_provider(otlp.meter_provider())


def _has_endpoint(signal: str) -> bool:
    return any(os.environ.get(f"OTEL_EXPORTER_OTLP_{part}ENDPOINT") for part in ("", f"{signal}_"))
