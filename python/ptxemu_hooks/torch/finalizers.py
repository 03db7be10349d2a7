"""The garbage collector runs finalizers on any thread at any time. One that waits for the card, as Triton's
does to unload a kernel, would wait for ever on a thread that holds its stream's turn."""

from __future__ import annotations

import gc
import threading


class Postponement:
    """Keeps the collector off for as long as any thread is inside."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._was_collecting = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._was_collecting = gc.isenabled()
                gc.disable()
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth and self._was_collecting:
                gc.enable()


postponed = Postponement()
