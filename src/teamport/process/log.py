"""The log, on standard error, which is where hosts collect it."""

import logging
import os
import sys
import warnings
from typing import Literal

from typing_extensions import override

from teamport.core.secrets import masked


class _Masking(logging.Formatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        return masked(super().format(record), os.environ)


def start_log(form: Literal["text", "json"] = "text") -> None:
    """A program that has set up its own logging keeps its handlers."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    # ADK logs an exception at each level that it passes. We log it once, with its task's id.
    for name in ("google_adk.google.adk.runners", "google_adk.google.adk.workflow._node_runner"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
