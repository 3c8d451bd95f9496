"""Providers that export over OTLP. Secrets in exceptions are masked, as in the log."""

import os
from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace import Status
from typing_extensions import override

from teamport.core.secrets import masked


def tracer_provider() -> TracerProvider:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(_MaskingExporter()))
    return provider


def meter_provider() -> MeterProvider:
    return MeterProvider(
        [PeriodicExportingMetricReader(OTLPMetricExporter())], shutdown_on_exit=False
    )


class _MaskingExporter(OTLPSpanExporter):
    @override
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_masked_span(span) for span in spans])


def _masked_span(span: ReadableSpan) -> ReadableSpan:
    cause = span.status.description
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=span.attributes,
        events=[_masked_event(event) for event in span.events],
        links=span.links,
        kind=span.kind,
        status=Status(span.status.status_code, cause and masked(cause, os.environ)),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _masked_event(event: Event) -> Event:
    attributes = {
        name: masked(value, os.environ) if isinstance(value, str) else value
        for name, value in (event.attributes or {}).items()
    }
    return Event(event.name, attributes, event.timestamp)
