"""Finds the installation's files, and starts its programs."""

import os
import shutil
import signal
import sys
from collections.abc import Mapping

_PACKAGE = os.path.dirname(os.path.realpath(__file__))
_IS_WHEEL = os.path.isdir(f"{_PACKAGE}/bin")
PREFIX = _PACKAGE if _IS_WHEEL else os.path.normpath(f"{_PACKAGE}/../../../..")  # lib/python3/dist-packages


def with_nvcc(environment: Mapping[str, str]) -> dict[str, str]:
    """Adds the compiler of NVIDIA's wheels, unless the user has another on PATH or names one."""
    variables = dict(environment)
    path = variables.get("PATH", os.defpath)
    if shutil.which("nvcc", path=path) or variables.get("CUDA_HOME") or variables.get("CUDA_PATH"):
        return variables
    for folder in sys.path:
        toolkit = os.path.abspath(os.path.join(folder, "nvidia/cu13"))
        if os.path.isfile(f"{toolkit}/bin/nvcc"):
            variables["PATH"] = f"{path}:{toolkit}/bin"
            # That nvcc looks for its static runtime in lib64, which the wheels do not have.
            variables["LIBRARY_PATH"] = ":".join(
                filter(None, [variables.get("LIBRARY_PATH"), f"{toolkit}/lib"])
            )
            break
    return variables


def _original_environment() -> dict[str, str]:
    """Python sets LC_CTYPE as it starts, and the user's program should not inherit that."""
    with open("/proc/self/environ", "rb") as file:
        entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    return {name: value for name, _, value in entries if name}


def _become(program: str, name: str) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(f"{PREFIX}/bin/{program}", [name, *sys.argv[1:]], with_nvcc(_original_environment()))


def run_command() -> None:
    _become("ptxemu", "ptxemu")


def run_gdb() -> None:
    _become("ptxemu", "ptxemu-gdb")


def run_demo() -> None:
    _become("ptxemu-demo", "ptxemu-demo")
