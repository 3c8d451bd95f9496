"""Keeps a command's own output apart from the team's prints."""

import os
from typing import TextIO


def claim_stdout() -> TextIO:
    """Keep standard output for the command's result. The team's prints go to standard error."""
    ours = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)
    return ours
