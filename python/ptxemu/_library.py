"""ptxemu.h, for ctypes."""

import ctypes
import enum
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from ptxemu._installation import PREFIX


class Form(enum.IntEnum):
    POINTER, NUMBER, STRUCT, INTEGER, BITS = range(5)


class Parameter(ctypes.Structure):
    _fields_ = (("spelling", c_char_p), ("type", c_char_p), ("size", c_size_t), ("form", c_int))


class Shape(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("cluster", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("cooperative", c_uint32),
    )


class Argument(ctypes.Structure):
    _fields_ = (("value", c_char_p), ("size", c_size_t))


class Finding(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("kind", "severity", "message", "text", "json", "kernel", "file")),
        ("line", c_uint32),
        ("block", c_uint32 * 3),
        ("thread", c_uint32 * 3),
    )


library = ctypes.CDLL(f"{PREFIX}/lib/libptxemu.so.1")


def _declare(name: str, result: type | None, *parameters: type) -> None:
    function = getattr(library, f"ptxemu_{name}")
    function.restype, function.argtypes = result, parameters


_declare("last_error", c_char_p)
_declare("device_create", c_int, POINTER(c_char_p), POINTER(c_void_p))
_declare("device_destroy", None, c_void_p)
_declare("allocate", c_int, c_void_p, c_size_t, POINTER(c_uint64))
_declare("free", c_int, c_void_p, c_uint64)
_declare("copy_to_device", c_int, c_void_p, c_uint64, c_void_p, c_size_t)
_declare("copy_from_device", c_int, c_void_p, c_void_p, c_uint64, c_size_t)
_declare("module_load_file", c_int, c_void_p, c_char_p, POINTER(c_void_p))
_declare("module_kernel", c_int, c_void_p, c_char_p, POINTER(c_void_p))
_declare("module_variable", c_int, c_void_p, c_char_p, POINTER(c_uint64), POINTER(c_size_t))
_declare("kernel_parameter", POINTER(Parameter), c_void_p, c_size_t)
_declare("launch", c_int, c_void_p, POINTER(Shape), POINTER(Argument), c_size_t)
_declare("finding_count", c_size_t, c_void_p)
_declare("finding_at", POINTER(Finding), c_void_p, c_size_t)
_declare("findings_clear", None, c_void_p)

NOT_FOUND = 3


class Error(Exception):
    """The file cannot be compiled or loaded, or the card refuses the call."""


def last_error() -> str:
    return str(library.ptxemu_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise Error(last_error())
