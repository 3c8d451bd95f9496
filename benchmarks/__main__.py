"""`python -m benchmarks [SUITE [PART...]]` runs a suite's parts, and prints their tables."""

import importlib
import logging
import sys
import warnings

import anyio

warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
logging.getLogger("teamport.process.stalls").disabled = True  # A busy loop is the point here.
suite, *chosen = sys.argv[1:] or ["targets"]
for part in importlib.import_module(f"benchmarks.{suite}").PARTS:
    if part.__name__ in chosen or not chosen:
        anyio.run(part)
