"""Standard input and output, which must carry the protocol alone."""

import os
import sys
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Wire:
    """The process's original standard input and output, as descriptors that only we hold."""

    reading: int
    writing: int

    @classmethod
    def claim(cls) -> Self:
        """From now on, whatever the team or its children print goes to standard error.

        The SDK does this only while it serves, which misses prints at import and at exit.
        """
        wire = cls(os.dup(0), os.dup(1))
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123 - a device, not a path
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        if sys.platform == "win32":
            from mcp.os.win32.utilities import rebind_std_handle_to_fd

            rebind_std_handle_to_fd(0)
            rebind_std_handle_to_fd(1)
        return wire
