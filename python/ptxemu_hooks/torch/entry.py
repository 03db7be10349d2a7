"""The boundary between PyTorch and the hook, which the program is not to see across."""

from __future__ import annotations

import functools
import itertools
import os
import traceback
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from ptxemu_hooks.torch import mismatch, runtime


def is_ours(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(__package__))


def is_mismatch(error: Exception) -> bool:
    """PyTorch's kernels raise other types. These come from a name or a signature that has changed."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_about_arguments = isinstance(error, TypeError) and "argument" in str(error)
    return is_ours(frame) and (is_about_arguments or isinstance(error, (AttributeError, KeyError)))


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that PyTorch calls. Findings are placed at the program's line, also in calls that give
    up the interpreter's lock. Dynamo, profiles, __torch_function__ and tracebacks leave out the inside."""
    profiling = torch._C._autograd

    def enter(*arguments: Any, **options: Any) -> Any:
        # Autograd's own threads would have no line of the program's. Each thread has its own setting.
        torch._C._set_multithreading_enabled(False)
        runtime.pin_place()
        is_profiled = profiling._profiler_enabled()
        if is_profiled:
            profiling._enable_record_function(False)
        try:
            with torch._C.DisableTorchFunction():
                return function(*arguments, **options)
        except Exception as error:
            if is_mismatch(error):
                raise RuntimeError(mismatch.report(torch, error)) from error
            error.__traceback__ = None
            raise
        finally:
            if is_profiled:
                profiling._enable_record_function(True)
            runtime.unpin_place()

    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(enter.__code__, frames._FrameExecStrategy(skip, skip))
    return functools.wraps(function)(enter)


def place_warnings() -> None:
    """A kernel's warning would name the line of ours that called it."""
    show, folder = vars(warnings)["_showwarnmsg"], os.path.dirname(__file__)

    def show_at_caller(warning: warnings.WarningMessage) -> None:
        if os.path.dirname(warning.filename) == folder:
            callers = ((frame, line) for frame, line in traceback.walk_stack(None) if not is_ours(frame))
            for frame, line in itertools.islice(callers, 1):
                warning.filename, warning.lineno = frame.f_code.co_filename, line
        show(warning)

    vars(warnings)["_showwarnmsg"] = show_at_caller
