"""The log, on standard error, which is where hosts collect it."""

import json
import logging
import os
import sys
import warnings
from datetime import UTC, datetime
from typing import Literal

from typing_extensions import override

from teamport.core.secrets import masked
from teamport.core.task import RUNNING_TASK


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    @override
    def format(self, record: logging.LogRecord) -> str:
        return masked(super().format(record), os.environ)


class _Json(logging.Formatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "task_id": getattr(record, "task_id", RUNNING_TASK.get()),
            # With any traceback. Masked before it is escaped, which would disguise a secret.
            "message": masked(super().format(record), os.environ),
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def start_log(form: Literal["text", "json"] = "text") -> None:
    """A program that has set up its own logging keeps its handlers."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if form == "json" else _Text())
    logging.basicConfig(handlers=[handler])
    if form == "json":
        logging.getLogger("teamport").setLevel(logging.INFO)  # Each task's changes of status.
        logging.captureWarnings(True)
    # ADK logs an exception at each level that it passes. We log it once, with its task's id.
    for name in ("google_adk.google.adk.runners", "google_adk.google.adk.workflow._node_runner"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # It warns at each reply of a model that reports no tokens.
    logging.getLogger("google_adk.google.adk.telemetry._metrics").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
