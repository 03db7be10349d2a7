"""Gives gdb the `cuda` commands and settings, readable device values, and a disassembly that is PTX.

`ptxemu gdb` loads this. After a plain `target remote`, load it with `source`.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import math
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import-not-found,import-untyped,unused-ignore]

# As in debugger/image.h, emu/ir/windows.h, gdbstub/fp8_view.h and gdbstub/packet.h.
STATEMENT_BYTES = 8
DEVICE_THREAD_BASE = 5000000
DEVICE_CODE = range(0x2B0000000000, 0x2E0000000000)
DEVICE_FRAMES = range(0x2F2000000000, 0x2F8000000000)
SHARED_AND_LOCAL = range(0x300000000000, 0x300200000000)
FP8_VIEW = range(1 << 48, 3 << 48)

NARROW_FLOATS = re.compile(r"(?:__nv_fp[468]|float_|Float8)(?:x([24]))?_?e([2-5])m([1-3])(?:_t|fn)?")
SCALARS = {getattr(gdb, f"TYPE_CODE_{name}") for name in ("INT", "CHAR", "BOOL", "ENUM", "FLT", "PTR")}
FRESH_FLOATS = {*struct.unpack("<dfef", b"\xcd" * 14 + b"\0\0\xcd\xcd")}  # the last is a bfloat16


def quietly(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def monitor(line: str) -> str:
    output = quietly(f"monitor {line}")
    if output.startswith('@"'):  # a newer gdb quotes it for MI
        return "".join(ast.literal_eval(f"b{part[1:]}").decode() for part in output.splitlines())
    return output


def define_hook(command: str, body: str) -> None:
    gdb.execute(f"define hook-{command}\n{body}\nend")


# Commands


def run_cuda_command(line: str) -> None:
    """The stub does the work; it only has to be told gdb's thread, and gdb the stub's."""
    selected = gdb.selected_thread()
    if selected is None:
        raise gdb.GdbError("The program is not running.")
    before = monitor(f"thread {selected.ptid[1]}")
    gdb.write(monitor(line))
    after = monitor("thread")
    if after == before:
        return
    quietly("maintenance flush register-cache")
    quietly("maintenance flush dcache")
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == int(after):
            gdb.execute(f"thread {thread.num}")


class Forwarded(gdb.Command):  # type: ignore[misc,unused-ignore]
    def __init__(self, name: str, words: list[str]) -> None:
        super().__init__(name, gdb.COMMAND_STATUS)
        self.name = name
        self.words = words

    def invoke(self, argument: str, from_tty: bool) -> None:
        run_cuda_command(f"{self.name} {argument}")

    def complete(self, text: str, word: str | None) -> list[str]:
        return [each for each in self.words if each.startswith(word or "")]


class Cuda(Forwarded):
    """Show or choose the CUDA thread in focus, or print an expression across its warp.

    cuda [kernel N] [block X[,Y,Z]] [thread X[,Y,Z]] [warp N] [lane N]
    cuda print EXPRESSION"""


class InfoCuda(Forwarded):
    """List the devices, kernels, blocks, threads, warps, lanes or registers.

    `info cuda launch trace` shows the host's calls that launched the kernel in focus."""


class CudaSettings(gdb.Command):  # type: ignore[misc,unused-ignore]
    """Settings for debugging kernels, named as in cuda-gdb."""

    def __init__(self, name: str) -> None:
        super().__init__(name, gdb.COMMAND_RUNNING, prefix=True)


class CudaSetting(gdb.Parameter):  # type: ignore[misc,unused-ignore]
    def __init__(self, name: str, meaning: str, choices: list[str]) -> None:
        self.__doc__ = f"The choices are {', '.join(choices)}."
        self.set_doc, self.show_doc = f"Set {meaning}.", f"Show {meaning}."
        super().__init__(f"cuda {name}", gdb.COMMAND_RUNNING, gdb.PARAM_ENUM, choices)
        self.name = name
        self.value = choices[0]

    def get_set_string(self) -> str:
        return monitor(f"set cuda {self.name} {self.value}") if gdb.selected_inferior().connection else ""


def send_settings() -> None:
    """Those of an init file, which gdb may read before it connects."""
    for setting in SETTINGS:
        setting.get_set_string()


# Conditions


class Conditions:
    """gdb compiles only conditions on integers for a target to judge. The stub can parse others itself."""

    def __init__(self) -> None:
        self.sent = ""
        for event in ("created", "modified", "deleted"):
            getattr(gdb.events, f"breakpoint_{event}").connect(self.update)

    def update(self, changed: Any) -> None:
        places: dict[int, list[str]] = {}
        for point in gdb.breakpoints():
            for location in getattr(point, "locations", []) if point.enabled else []:
                if location.address in DEVICE_CODE:
                    places.setdefault(location.address, []).append(f"({point.condition or 1})")
        table = "".join(f";{place:x} {'||'.join(all)}" for place, all in places.items() if "(1)" not in all)
        if table != self.sent:
            with contextlib.suppress(gdb.error):  # while the program runs, or before there is a connection
                monitor(f"conditions {table}")
                self.sent = table


# Values


def decode_float(bits: int, exponent_bits: int, fraction_bits: int) -> float:
    exponent, fraction = divmod(bits % (1 << exponent_bits + fraction_bits), 1 << fraction_bits)
    sign = -1.0 if bits >> exponent_bits + fraction_bits & 1 else 1.0
    if exponent == (1 << exponent_bits) - 1:
        if exponent_bits > 4:
            return math.nan if fraction else sign * math.inf
        if exponent_bits == 4 and fraction == 7:  # narrower formats use that exponent for numbers
            return math.nan
    bias = (1 << exponent_bits - 1) - 1
    significand = fraction + (1 << fraction_bits if exponent else 0)
    return sign * math.ldexp(significand, max(exponent, 1) - bias - fraction_bits)


def small_floats(value: Any, kind: Any) -> list[float] | None:
    """The numbers in a structure that holds the bits of one or several."""
    name = (kind.name or "").rpartition("::")[2]
    if kind.code != gdb.TYPE_CODE_STRUCT or kind.sizeof > 4:
        return None
    count = 1
    if name in ("__half", "Half", "half_t"):
        form = (5, 10)
    elif name in ("__nv_bfloat16", "BFloat16", "bfloat16_t"):
        form = (8, 7)
    elif match := NARROW_FLOATS.fullmatch(name):
        count, form = int(match[1] or 1), (int(match[2]), int(match[3]))
    else:
        return None
    bits = bits_of(value, kind)
    return [decode_float(bits >> i * 8 * kind.sizeof // count, *form) for i in range(count)]


def bits_of(value: Any, kind: Any) -> int:
    return int(value.cast(gdb.selected_inferior().architecture().integer_type(8 * kind.sizeof, False)))


def is_unassigned(value: Any, kind: Any) -> bool:
    """Registers and shared and local memory start with the byte 0xcd."""
    address = 0 if value.is_optimized_out or value.address is None else int(value.address)
    if address in FP8_VIEW:
        address = address % FP8_VIEW.start // 2
    if address not in DEVICE_FRAMES and address not in SHARED_AND_LOCAL:
        return False
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value) in FRESH_FLOATS
    if kind.sizeof > 8 or bits_of(value, kind) != int.from_bytes(b"\xcd" * kind.sizeof, "little"):
        return False
    if kind.sizeof > 1:
        return True
    size = 2 if address in DEVICE_FRAMES else 4  # one byte proves little: its register or word must agree
    return bytes(gdb.selected_inferior().read_memory(address - address % size, size)) == b"\xcd" * size


class Text:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


class Elements:
    def __init__(self, array: Any) -> None:
        self._array = array

    def children(self) -> Iterator[tuple[str, Any]]:
        return ((f"[{i}]", self._array[i]) for i in range(self._array.type.strip_typedefs().range()[1] + 1))

    def display_hint(self) -> str:
        return "array"


def find_printer(value: Any) -> Text | Elements | None:
    kind = value.type.strip_typedefs()
    with contextlib.suppress(gdb.error):  # gdb says better what is wrong with a value
        numbers = small_floats(value, kind)
        has_bytes = kind.code == gdb.TYPE_CODE_STRUCT and re.fullmatch(r"u?char[1-4]", kind.name or "")
        if (kind.code in SCALARS or numbers or has_bytes) and is_unassigned(value, kind):
            return Text("<unassigned>")
        if numbers:
            text = ", ".join(f"{number:.5g}" for number in numbers)
            return Text(text if len(numbers) == 1 else f"{{{text}}}")
        if has_bytes:
            return Text("{" + ", ".join(f"{each.name} = {int(value[each])}" for each in kind.fields()) + "}")
        if re.match(r"(nvcuda::wmma::)?fragment<(nvcuda::wmma::)?(matrix_|accumulator)", kind.name or ""):
            return Elements(value["x"])
    return None


class Float(gdb.Function):  # type: ignore[misc,unused-ignore]
    """Give the number in a half, bfloat16 or fp8, which a cast cannot where gdb takes it for a structure."""

    def __init__(self) -> None:
        super().__init__("float")

    def invoke(self, value: Any) -> float:
        numbers = small_floats(value, value.type.strip_typedefs())
        return numbers[0] if numbers else float(value.cast(gdb.lookup_type("double")))


# A session with the device alone


class Run(gdb.Command):  # type: ignore[misc,unused-ignore]
    """Let the program, which ptxemu has started, go on from its first CUDA call."""

    def __init__(self) -> None:
        super().__init__("run", gdb.COMMAND_RUNNING)

    def invoke(self, argument: str, from_tty: bool) -> None:
        has_loaded_kernels = len(gdb.objfiles()) > 1
        if has_loaded_kernels or argument or gdb.selected_thread() is None:
            raise gdb.GdbError("To run the program again or with other arguments, start ptxemu again.")
        try:
            gdb.execute("continue", from_tty)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def device_alone() -> None:
    Run()
    send_settings()


# A session with the host too


class Program:
    """Keeps the bridge informed of gdb's program, and gdb of the kernels in it."""

    def __init__(self) -> None:
        self.symbol_files: list[str] = []
        self.has_started = False
        gdb.events.new_objfile.connect(self.follow_file)
        gdb.events.new_thread.connect(self.note_start)

    def follow_file(self, event: Any) -> None:
        objfile = event.new_objfile
        if objfile.filename != gdb.current_progspace().filename or objfile.owner:
            return
        loaded = {each.username for each in gdb.objfiles()}
        for path in loaded.intersection(self.symbol_files):
            quietly(f"remove-symbol-file {path}")
        self.symbol_files = monitor(f"program {Path(objfile.username).absolute()}").splitlines()
        for path in self.symbol_files:
            quietly(f"add-symbol-file {path}")

    def note_start(self, event: Any) -> None:
        self.has_started = True

    def before_run(self) -> None:
        if terminal := gdb.parameter("inferior-tty"):
            monitor(f"terminal {terminal}")

    def before_continue(self) -> None:
        """`continue` may stand for the first `run`."""
        if not self.has_started:
            quietly("python run_to_loader()")


def run_to_loader() -> None:
    """As `starti`, which cannot be kept from announcing its stop."""
    early = gdb.Breakpoint("_dl_debug_state", internal=True)
    early.silent = True
    try:
        gdb.execute("run")
    finally:
        early.delete()


def frames_outward() -> Iterator[Any]:
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


def select_users_call() -> None:
    """ptxemu stops a host thread from inside a call, where it waits; the caller is what the user wants."""
    ours = str(Path(LIBRARIES).resolve())
    is_inside = False
    for level, frame in enumerate(frames_outward()):
        library = gdb.solib_name(frame.pc()) or ""
        if library and str(Path(library).resolve()).startswith(ours):
            is_inside = True
        elif is_inside and not is_toolkits(frame):
            gdb.execute(f"frame {level}")
            return
        elif not is_inside and "libc.so" not in library:
            return


def is_toolkits(frame: Any) -> bool:
    source = frame.find_sal().symtab
    return bool(source and re.search(r"\.stub\.c$|/cuda_runtime\.h$|/crt/", source.filename))


def select_inlining_line(points: list[Any]) -> None:
    """At a line that begins with an inlined call, gdb stops in the callee, though none of it has run."""
    pc = gdb.newest_frame().pc()
    lines = {
        at.source[1]
        for point in points
        for at in getattr(point, "locations", [])
        if at.address == pc and at.source
    }
    for level, frame in enumerate(frames_outward()):
        if frame.find_sal().line in lines and level:
            gdb.execute(f"frame {level}")
        if frame.find_sal().line in lines or frame.type() != gdb.INLINE_FRAME:
            return


def name_thread(event: Any) -> None:
    """Some builds of gdb cannot read the XML in which a target gives names."""
    thread = event.inferior_thread
    is_remote = getattr(thread.inferior.connection, "type", None) == "remote"
    if not READS_XML and (is_remote or thread.ptid[1] > DEVICE_THREAD_BASE):
        with contextlib.suppress(gdb.error):
            thread.name = monitor(f"name {thread.ptid[1]}") or None


def on_stop(event: Any) -> None:
    thread, points = gdb.selected_thread(), getattr(event, "breakpoints", [])
    if thread is None:
        return
    if gdb.newest_frame().pc() in DEVICE_CODE:
        select_inlining_line([point for point in points if point.is_valid()])
    elif type(event) is gdb.StopEvent or any(
        point.is_valid() and point.type != gdb.BP_BREAKPOINT for point in points
    ):
        select_users_call()


def host_and_device() -> None:
    global PROGRAM
    PROGRAM = Program()
    for command in ("run", "start", "starti"):
        define_hook(command, "python PROGRAM.before_run()")
    define_hook("continue", "python PROGRAM.before_continue()")
    quietly("skip -rfunction ^dim3::dim3")  # so that `step` on a launch goes on to the kernel
    if "gdb.dap" in sys.modules:  # which would try to kill a program that has ended, if still connected
        gdb.events.exited.connect(lambda event: gdb.post_event(lambda: quietly("disconnect")))
    send_settings()


def register_disassembler() -> None:
    disassembler = importlib.import_module("gdb.disassembler")  # since gdb 13

    class Ptx(disassembler.Disassembler):  # type: ignore[misc,name-defined,unused-ignore]
        def __call__(self, info: Any) -> Any:
            if info.address not in DEVICE_CODE:
                return None
            if inside := info.address % STATEMENT_BYTES:
                return disassembler.DisassemblerResult(STATEMENT_BYTES - inside, "(under way)")
            first = disassembler.builtin_disassemble(info)  # on AArch64, a statement has two instructions
            ptx = re.search(r"<(.*)>$", first.string)
            return disassembler.DisassemblerResult(first.length, ptx[1]) if ptx else None

    disassembler.register_disassembler(Ptx("ptx"))


LIBRARIES = Path(__file__).parent
READS_XML = "--with-expat" in quietly("show configuration")
PROGRAM: Program
Cuda("cuda", ["kernel", "block", "thread", "warp", "lane", "print"])
InfoCuda("info cuda", ["devices", "kernels", "blocks", "threads", "warps", "lanes", "registers", "launch"])
CudaSettings("set cuda")
CudaSettings("show cuda")
SETTINGS = [
    CudaSetting(
        "break_on_launch", "which kernels stop as they start", ["none", "application", "system", "all"]
    ),
    CudaSetting(
        "api_failures", "whether a CUDA call that fails stops", ["ignore", "hide", "stop", "stop_all"]
    ),
]
gdb.events.stop.connect(on_stop)
gdb.events.new_thread.connect(name_thread)
Conditions()
Float()
gdb.pretty_printers.append(find_printer)
for command in ("until", "advance", "finish"):
    define_hook(command, "monitor stay")
with contextlib.suppress(ImportError):
    register_disassembler()
if getattr(gdb.selected_inferior().connection, "type", None) == "remote":
    device_alone()
