"""The hook rests on private names of PyTorch's, which any release may change."""

from __future__ import annotations

import ctypes
from typing import Any

TESTED_RELEASES = "2.15 and 2.16"
# enum finding_kind and enum finding_severity
FINDING_UNSUPPORTED, FINDING_ERROR = 14, 0


def report(torch: Any, error: Exception) -> str:
    """Makes a finding, since the program goes on unchecked, and returns its words."""
    message = f"ptxemu's hook does not work with PyTorch {torch.__version__}"
    detail = (
        f"{type(error).__name__}: {error}\n"
        f"the hook is tested with PyTorch {TESTED_RELEASES}; install one of those, or a newer ptxemu"
    )
    ctypes.PyDLL(None).ptxemu_math_report(
        FINDING_UNSUPPORTED, FINDING_ERROR, message.encode(), detail.encode()
    )
    return f"{message}: {detail}"
