"""The section that needs PyTorch, from the environment that scripts/test-frameworks makes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from programs import HERE, read_timings

if TYPE_CHECKING:
    from sections import Bench

TOKENS = 8, 128


def pytorch(bench: Bench) -> None:
    """distilgpt2's eager forward pass, against PyTorch's CPU backend"""
    python = Path(os.environ.get("PYTHON_WITH_FRAMEWORKS") or HERE.parent / ".tools/python-torch/bin/python")
    if not python.exists():
        bench.results.remarks.append("PyTorch was not measured: `scripts/test-frameworks torch` installs it.")
        return
    programs, lengths = bench.programs, [bench.count(length) for length in TOKENS]
    command = [str(word) for word in (python, HERE / "language_model.py", bench.rounds, *lengths)]
    for threads, words in ("1", "one thread"), ("2", "two threads"):
        timings = read_timings(
            programs.call([programs.ptxemu, "run", *command], {"OMP_NUM_THREADS": threads})
        )
        for length in lengths:
            timing = timings[f"tokens_{length}"]
            measure = f"distilgpt2's forward pass on {length} tokens over PyTorch's CPU backend, {words} each"
            bench.row(measure, timing.kernel / timing.twin, at_most=2)
