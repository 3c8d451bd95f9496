"""A task's spans, metrics and log lines. They name tools and statuses, and hold nobody's text."""

import logging
from collections.abc import Generator
from contextlib import contextmanager

from opentelemetry import metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from teamport.core.task import RUNNING_TASK, Task

logger = logging.getLogger(__name__)

_SECONDS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600, 86400]

_propagator = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("teamport")
_meter = metrics.get_meter("teamport")
_started = _meter.create_counter("teamport.tasks.started", "{task}")
_ended = _meter.create_counter("teamport.tasks.ended", "{task}")
_running = _meter.create_up_down_counter("teamport.tasks.running", "{task}")
_duration = _meter.create_histogram(
    "teamport.task.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
)
_waits = _meter.create_histogram(
    "teamport.task.wait", "s", explicit_bucket_boundaries_advisory=_SECONDS
)
_model_calls = _meter.create_counter("teamport.model.calls", "{call}")
_tokens = _meter.create_counter("teamport.model.tokens", "{token}")


def current_trace() -> dict[str, str]:
    """To keep with a task, so that its job joins this trace in whichever process it runs."""
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier


@contextmanager
def running(task: Task, *, waited_seconds: float) -> Generator[None]:
    """Around a job."""
    labels = _labels(task)
    _waits.record(waited_seconds, labels | {"teamport.wait.for": "worker"})
    _running.add(1, labels)
    token = RUNNING_TASK.set(task.id)
    try:
        with _tracer.start_as_current_span(
            f"task {task.tool}",
            _propagator.extract(task.trace),
            attributes=labels | {"teamport.task.id": task.id},
            record_exception=False,  # Its text may hold secrets.
            set_status_on_exception=False,
        ):
            yield
    finally:
        RUNNING_TASK.reset(token)
        _running.add(-1, labels)


def job_failed(code: str) -> None:
    trace.get_current_span().set_status(trace.StatusCode.ERROR, code)


def task_began(task: Task) -> None:
    _started.add(1, _labels(task))
    _log(task, "started")


def task_changed(before: Task, after: Task) -> None:
    labels, old, new = _labels(after), before.usage, after.usage
    if new.model_calls > old.model_calls:
        _model_calls.add(new.model_calls - old.model_calls, labels)
    for kind, spent in (
        ("input", new.input_tokens - old.input_tokens),
        ("output", new.output_tokens - old.output_tokens),
    ):
        if spent > 0:
            _tokens.add(spent, labels | {"gen_ai.token.type": kind})
    if after.status == before.status:
        return
    _log(after, f"is {after.status}")
    if before.question:
        waited = max(after.updated_at - before.updated_at, 0)
        _waits.record(waited, labels | {"teamport.wait.for": before.question.kind})
    if after.is_over:
        labels["teamport.task.status"] = after.status
        labels |= {"error.type": after.error.code} if after.error else {}
        _ended.add(1, labels)
        _duration.record(new.running_seconds, labels)


def _labels(task: Task) -> dict[str, str]:
    return {"teamport.tool": task.tool}


def _log(task: Task, news: str) -> None:
    logger.info("Task %s of %s %s", task.id, task.tool, news, extra={"task_id": task.id})
