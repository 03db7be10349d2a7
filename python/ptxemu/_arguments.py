"""Turns Python's values into a kernel's arguments."""

import operator
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxemu._library import Form, Parameter, check, library

POINTER_BYTES = 8
STRUCT_CODES = {
    **{"i8": "b", "i16": "h", "i32": "i", "i64": "q", "u8": "B", "u16": "H", "u32": "I", "u64": "Q"},
    **{"bool": "?", "f16": "e", "f32": "f", "f64": "d"},
}
# NumPy has no such types, so any of their size will do.
FOREIGN_SIZES = {"bf16": 2, "e4m3": 1, "e5m2": 1}


def holds(array: NDArray[Any], element: str) -> bool:
    """Bytes and records may hold anything, and an integer's sign is only a way to read it."""
    if element in ("", "i8", "u8") or array.dtype.names:
        return True
    if element in FOREIGN_SIZES:
        return array.itemsize == FOREIGN_SIZES[element]
    given, wanted = array.real.dtype, np.dtype(STRUCT_CODES[element])
    return given == wanted or (given.kind + wanted.kind in ("iu", "ui") and given.itemsize == wanted.itemsize)


def checked_array(array: NDArray[Any], element: str) -> NDArray[Any]:
    if array.dtype.hasobject or not array.dtype.isnative or not holds(array, element):
        raise TypeError(f"it cannot point to an array of {array.dtype}")
    if not array.flags.forc:
        raise ValueError("the array is not contiguous")
    return array


def convert(value: Any, parameter: Parameter) -> bytes | NDArray[Any]:
    """The argument's bytes, or an array whose address on the device it is to be."""
    element, size = parameter.type.decode(), parameter.size
    is_untyped = parameter.form in (Form.INTEGER, Form.BITS)
    if parameter.form == Form.POINTER or (is_untyped and size == POINTER_BYTES):
        if isinstance(value, np.ndarray):
            return checked_array(value, element)
        if value is None:
            return bytes(POINTER_BYTES)
    if parameter.form == Form.POINTER:
        raise TypeError(f"it takes a NumPy array or None, not {type(value).__name__}")
    if parameter.form == Form.NUMBER and element in STRUCT_CODES:
        number = value if element == "bool" or element.startswith("f") else operator.index(value)
        return struct.pack("=" + STRUCT_CODES[element], number)
    if parameter.form == Form.INTEGER:
        integer = operator.index(value)
        return integer.to_bytes(size, "little", signed=integer < 0)
    if isinstance(value, np.generic | np.ndarray):
        return value.tobytes()
    if isinstance(value, int | float):
        raise TypeError("its type is not known; give a NumPy scalar, such as np.int32(1) or np.float32(1)")
    return bytes(memoryview(value))


def convert_all(
    values: Sequence[Any], parameters: Sequence[Parameter], kernel: str
) -> list[bytes | NDArray[Any]]:
    if len(values) != len(parameters):
        spellings = ", ".join(parameter.spelling.decode() for parameter in parameters)
        raise TypeError(f"{kernel}({spellings}) takes {len(parameters)} arguments, not {len(values)}")
    converted = []
    for number, (value, parameter) in enumerate(zip(values, parameters, strict=True), 1):
        try:
            converted.append(convert(value, parameter))
        except (TypeError, ValueError, OverflowError, struct.error) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"argument {number} of {kernel} is {parameter.spelling.decode()}: {error}") from None
    return converted


@dataclass
class Span:
    """Host memory that one allocation stands for. Arrays that overlap share one, so they alias there too."""

    start: int
    end: int
    arrays: list[NDArray[Any]]


def spans_of(arrays: list[NDArray[Any]]) -> list[Span]:
    spans: list[Span] = []
    for array in sorted(arrays, key=lambda array: array.ctypes.data):
        start = array.ctypes.data
        if not spans or start >= spans[-1].end:
            spans.append(Span(start, start, []))
        spans[-1].end = max(spans[-1].end, start + array.nbytes)
        spans[-1].arrays.append(array)
    return spans


def copy_back(device: c_void_p, array: NDArray[Any], address: int) -> None:
    result = array if array.flags.writeable else np.empty_like(array)
    check(library.ptxemu_copy_from_device(device, result.ctypes.data, address, array.nbytes))
    if result is not array and result.tobytes() != array.tobytes():
        raise ValueError("the kernel changed an array that is read-only")


@contextmanager
def on_device(device: c_void_p, values: list[bytes | NDArray[Any]]) -> Iterator[list[bytes]]:
    """Gives the bytes of each argument. The arrays are on the device meanwhile; an empty one is null."""
    arrays = [value for value in values if isinstance(value, np.ndarray) and value.nbytes]
    addresses: dict[int, int] = {}
    with ExitStack() as afterwards:
        for span in spans_of(arrays):
            base = c_uint64()
            check(library.ptxemu_allocate(device, span.end - span.start, base))
            afterwards.callback(library.ptxemu_free, device, base)
            check(library.ptxemu_copy_to_device(device, base, span.start, span.end - span.start))
            addresses |= {id(array): base.value + array.ctypes.data - span.start for array in span.arrays}
        yield [
            value if isinstance(value, bytes) else bytes(c_uint64(addresses.get(id(value), 0)))
            for value in values
        ]
        for array in sorted(arrays, key=lambda array: not array.flags.writeable):
            copy_back(device, array, addresses[id(array)])
