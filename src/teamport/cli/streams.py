"""Where a command's own output, the team's prints and the log each go."""

import os
import sys
from typing import TextIO


def claim_stdout() -> TextIO:
    """Keep standard output for the command's result. The team's prints go to standard error."""
    ours = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)
    return ours


def start_log() -> None:
    """Log to standard error, which is where hosts collect it."""
    import logging
    import warnings

    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # ADK logs an exception at each level that it passes. We log it once, with its task's id.
    for name in ("google_adk.google.adk.runners", "google_adk.google.adk.workflow._node_runner"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
