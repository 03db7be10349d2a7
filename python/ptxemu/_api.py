"""Modules, kernels and findings."""

from __future__ import annotations

import ctypes
import json
import operator
import os
import subprocess
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ptxemu import _arguments, _library
from ptxemu._installation import PREFIX, with_nvcc
from ptxemu._library import Error as Error
from ptxemu._library import check, library

Extent = int | Sequence[int]


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    message: str
    kernel: str
    file: str
    line: int
    block: tuple[int, ...]
    thread: tuple[int, ...]
    text: str = field(repr=False)
    record: dict[str, Any] = field(repr=False)


class FindingError(Error):
    """The call found errors. `findings` has them, oldest first."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(finding.text for finding in self.findings)


class FindingWarning(UserWarning):
    """A finding that is no error."""


def _copy_finding(found: _library.Finding) -> Finding:
    names = ("kind", "severity", "message", "kernel", "file", "text")
    strings = {name: getattr(found, name).decode(errors="replace").rstrip("\n") for name in names}
    place = {"line": found.line, "block": tuple(found.block), "thread": tuple(found.thread)}
    return Finding(**strings, **place, record=json.loads(found.json))


def _unsigned(name: str, value: int, least: int) -> int:
    """ctypes would wrap it, and the library takes 0 for a default."""
    if not least <= operator.index(value) < 2**32:
        raise ValueError(f"{name} cannot be {value}")
    return int(value)


def _axes(name: str, extent: Extent) -> tuple[int, ...]:
    axes = tuple(extent) if isinstance(extent, Sequence) else (extent,)
    if not 1 <= len(axes) <= 3:
        raise ValueError(f"{name} must have one, two or three sizes")
    return tuple(_unsigned(f"a size of {name}", size, 1) for size in (*axes, 1, 1)[:3])


class Module:
    """A file's kernels and variables, on a device of their own. `load` makes one."""

    def __init__(self, path: str, options: dict[str, object]) -> None:
        self._lock = threading.Lock()
        self._device, self._handle = c_void_p(), c_void_p()
        words = [os.fsencode(f"{name}={value}") for name, value in options.items() if value is not None]
        check(library.ptxemu_device_create((c_char_p * (len(words) + 1))(*words), self._device))
        self._destroy = weakref.finalize(self, library.ptxemu_device_destroy, self._device)
        self._destroy.atexit = False  # a daemon thread may still be in a kernel
        with self._call():
            check(library.ptxemu_module_load_file(self._device, os.fsencode(path), self._handle))

    def _take_findings(self) -> list[Finding]:
        count = library.ptxemu_finding_count(self._device)
        findings = [_copy_finding(library.ptxemu_finding_at(self._device, i).contents) for i in range(count)]
        library.ptxemu_findings_clear(self._device)
        return findings

    @contextmanager
    def _call(self) -> Iterator[None]:
        """Has the device to itself, and raises what is found meanwhile."""
        with self._lock:
            if not self._destroy.alive:
                raise Error("the module is closed")
            try:
                yield
            finally:
                findings = self._take_findings()
                if errors := [finding for finding in findings if finding.severity == "error"]:
                    raise FindingError(errors) from None
                for finding in findings:
                    warnings.warn(finding.text, FindingWarning, stacklevel=4)

    def __getitem__(self, name: str) -> Kernel:
        """The kernel with this mangled name, or enough of its C++ name, such as "sum<float>"."""
        handle = c_void_p()
        with self._call():
            status = library.ptxemu_module_kernel(self._handle, name.encode(), handle)
            if status == _library.NOT_FOUND:
                raise LookupError(_library.last_error())
            check(status)
            return Kernel(self, name, handle)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except LookupError as error:
            raise AttributeError(*error.args) from None

    def _variable(self, name: str) -> tuple[int, int]:
        address, size = c_uint64(), c_size_t()
        check(library.ptxemu_module_variable(self._handle, name.encode(), address, size))
        return address.value, size.value

    def read_variable(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        """A copy of a __device__ or __constant__ variable, as a flat array."""
        with self._call():
            address, size = self._variable(name)
            contents = np.empty(size, np.uint8)
            check(library.ptxemu_copy_from_device(self._device, contents.ctypes.data, address, size))
        return contents.view(dtype)

    def write_variable(self, name: str, value: NDArray[Any] | np.generic) -> None:
        """The value must have the variable's size."""
        with self._call():
            address, size = self._variable(name)
            if value.nbytes != size:
                raise ValueError(f"'{name}' has {size} bytes, not {value.nbytes}")
            check(library.ptxemu_copy_to_device(self._device, address, value.tobytes(), size))

    def close(self) -> None:
        """Frees the device now, and not when the module is collected."""
        with self._lock:
            self._destroy()

    def __enter__(self) -> Module:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Kernel:
    def __init__(self, module: Module, name: str, handle: c_void_p) -> None:
        self._module, self._name, self._handle = module, name, handle
        self._parameters: list[_library.Parameter] = []
        while parameter := library.ptxemu_kernel_parameter(handle, len(self._parameters)):
            self._parameters.append(parameter.contents)

    def __call__(
        self,
        *arguments: Any,
        grid: Extent,
        block: Extent,
        cluster: Extent | None = None,
        shared_bytes: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Runs the kernel to its end, and updates the arrays in place, even if it raises a FindingError."""
        shape = _library.Shape(
            size=ctypes.sizeof(_library.Shape),
            grid=_axes("grid", grid),
            block=_axes("block", block),
            cluster=() if cluster is None else _axes("cluster", cluster),
            shared_bytes=_unsigned("shared_bytes", shared_bytes, 0),
            cooperative=cooperative,
        )
        with self._module._call():
            converted = _arguments.convert_all(arguments, self._parameters, self._name)
            with _arguments.on_device(self._module._device, converted) as values:
                packed = (_library.Argument * len(values))(*(_library.Argument(v, len(v)) for v in values))
                status = library.ptxemu_launch(self._handle, shape, packed, len(values))
            check(status)


def _compile(source: str, output: str, gpu: str | None, flags: Sequence[str]) -> None:
    words = [f"{PREFIX}/bin/ptxemu", "__compile", gpu or "", source, output, "-ptx", "-lineinfo", *flags]
    done = subprocess.run(words, env=with_nvcc(os.environ), capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise Error(messages)
    if messages:
        warnings.warn(messages, stacklevel=3)


def load(
    path: str | os.PathLike[str],
    *,
    gpu: str | None = None,
    check: str | None = None,
    workers: int | None = None,
    seed: int | None = None,
    allow_newer_ptx: bool = False,
    nvcc_flags: Sequence[str] = (),
) -> Module:
    """Loads a .cu file, PTX, a fatbin or a cubin. The options are those of `ptxemu run`."""
    path = os.fspath(path)
    is_source = path.endswith(".cu")
    options: dict[str, object] = {"gpu": gpu, "check": check, "workers": workers, "seed": seed}
    # A source is for any card, even one that this nvcc has dropped.
    options["allow-newer-ptx"] = int(allow_newer_ptx or is_source)
    if not is_source:
        return Module(path, options)
    with tempfile.TemporaryDirectory(prefix="ptxemu-") as folder:
        ptx = f"{folder}/kernels.ptx"
        _compile(path, ptx, gpu, nvcc_flags)
        return Module(ptx, options)
