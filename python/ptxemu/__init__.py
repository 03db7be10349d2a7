"""Runs and checks CUDA kernels on NumPy arrays, on the CPU. docs/python-api.md describes it.

kernels = ptxemu.load("saxpy.cu")
kernels.saxpy(x.size, 2.0, x, y, grid=4, block=256)
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptxemu._api import Error, Finding, FindingError, FindingWarning, Kernel, Module, load

__all__ = ["Error", "Finding", "FindingError", "FindingWarning", "Kernel", "Module", "load"]


def __getattr__(name: str) -> object:
    """The command starts through this package too, and must neither need NumPy nor wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'ptxemu' has no attribute {name!r}")
    from ptxemu import _api

    return getattr(_api, name)


def __dir__() -> list[str]:
    return __all__
