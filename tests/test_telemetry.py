"""What a real server sends to a collector on loopback, and what it writes to its log."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import TEAMPORT, write
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, CALLERS_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TEAMS = {
    "desk/agent.py": """
        import logging
        from pathlib import Path
        from google.adk import Agent
        from teamport import mount
        from teamport.testing import ScriptedModel, call, finish

        def note() -> None:
            logging.getLogger("desk").warning('two\\nlines, {"api_key": "hunter2"}')

        model = ScriptedModel(
            call("note"), call("pricer", request="private words"), "Which?", finish(result="Done."),
            ValueError("refused: password=hunter2"),
        )
        pricer = mount(Path(__file__).parents[1] / "shop", "pricer")
        root_agent = Agent(name="desk", mode="task", model=model, tools=[note], sub_agents=[pricer])
    """,
    "shop/agent.py": """
        from google.adk import Agent
        from google.adk.models.llm_response import LlmResponse
        from google.genai import types
        from teamport.testing import ScriptedModel

        spent = {"prompt_token_count": 7, "candidates_token_count": 3}
        reply = LlmResponse(content=types.ModelContent("private price"), usage_metadata=spent)
        root_agent = Agent(name="pricer", mode="single_turn", model=ScriptedModel(reply))
    """,
}


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, body))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The id of a task that uses a mount and asks, the exports and the log. A second fails."""
    folder = write(tmp_path_factory.mktemp("telemetry"), TEAMS)
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        collector.received = []
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "TEAMPORT_STORE": str(folder / "store"),
            "TEAMPORT_LOG_FORMAT": "json",
        }
        with (folder / "log").open("w") as log:
            task_id = run_a_task(folder / "desk", os.environ | variables, log)
        collector.shutdown()
    return task_id, collector.received, (folder / "log").read_text()


def run_a_task(team, environment, log):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
    with subprocess.Popen([*TEAMPORT, "serve", team], env=environment, **pipes) as server:

        def call(name, **arguments):
            meta = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
                "traceparent": f"00-{TRACE}-{CALLERS_SPAN}-01",
            }
            params = {"name": name, "arguments": arguments, "_meta": meta}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"]["structuredContent"]

        asked = call("request_task_desk", goal="private goal")
        done = call("answer_task", **asked["next"]["arguments"], answer="private answer")
        assert done["status"] == "completed"
        assert call("request_task_desk", goal="Again.")["status"] == "failed"
        return done["task_id"]


def test_a_trace_runs_unbroken_from_the_caller_through_adk_and_a_mount(seen):
    _, received, _ = seen
    exports = [ExportTraceServiceRequest.FromString(b) for path, b in received if "traces" in path]
    spans = {
        span.span_id.hex(): span
        for export in exports
        for resource in export.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == TRACE
    }

    def lineage(span):
        parent = span.parent_span_id.hex()
        return [span.name] if parent == CALLERS_SPAN else [*lineage(spans[parent]), span.name]

    deepest = max(map(lineage, spans.values()), key=len)
    milestones = [
        *("tools/call request_task_desk", "task request_task_desk", "invoke_agent desk"),
        *("MCP send tools/call pricer", "tools/call pricer", "task pricer"),
        "generate_content scripted",
    ]
    assert [name for name in deepest if name in milestones] == milestones
    assert ["tools/call answer_task", "task request_task_desk"] in map(lineage, spans.values())


def test_metrics_count_tasks_waits_model_calls_and_tokens(seen):
    _, received, _ = seen
    totals = {}
    for export in (ExportMetricsServiceRequest.FromString(b) for p, b in received if "metric" in p):
        for scope in (scope for each in export.resource_metrics for scope in each.scope_metrics):
            for metric in scope.metrics if scope.scope.name == "teamport" else ():
                for point in (*metric.sum.data_points, *metric.histogram.data_points):
                    labels = (label.value.string_value for label in point.attributes)
                    name = " ".join([metric.name.removeprefix("teamport."), *sorted(labels)])
                    totals[name] = point.count if metric.HasField("histogram") else point.as_int
    assert totals == {
        "tasks.started request_task_desk": 2,
        "tasks.ended failed model_error request_task_desk": 1,
        "task.duration failed model_error request_task_desk": 1,
        "tasks.running request_task_desk": 0,
        "tasks.ended completed request_task_desk": 1,
        "task.duration completed request_task_desk": 1,
        "task.wait request_task_desk worker": 3,
        "task.wait request_task_desk text": 1,
        "model.calls request_task_desk": 5,
        "tasks.started pricer": 1,
        "tasks.running pricer": 0,
        "tasks.ended completed pricer": 1,
        "task.duration completed pricer": 1,
        "task.wait pricer worker": 1,
        "model.calls pricer": 1,
        "model.tokens input pricer": 7,
        "model.tokens output pricer": 3,
    }


def test_nobodys_words_are_exported_or_logged(seen):
    _, received, log = seen
    assert received
    assert [path for path, body in received if b"private" in body] == []
    assert "private" not in log


def test_a_secret_in_an_exception_is_masked_in_its_span(seen):
    _, received, _ = seen
    exported = b"".join(body for _, body in received)
    assert b"refused: password=***" in exported
    assert b"hunter2" not in exported


def test_each_line_of_the_log_is_json_and_names_its_task(seen):
    task_id, _, log = seen
    lines = [line for line in map(json.loads, log.splitlines()) if line.get("task_id") == task_id]
    ours = [line["message"].split()[-1] for line in lines if line["logger"].startswith("teamport")]
    assert ours == ["started", "input_required", "working", "completed"]
    [teams] = [line["message"] for line in lines if line["logger"] == "desk"]
    assert teams == 'two\nlines, {"api_key": "***"}'
