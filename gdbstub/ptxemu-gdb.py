"""Gives gdb the `cuda` commands and settings, readable device values, and a disassembly that is PTX.

`ptxemu gdb` loads this. After a plain `target remote`, load it with `source`.
"""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import-not-found,import-untyped,unused-ignore]

# As in debugger/image.h.
STATEMENT_BYTES = 8
DEVICE_CODE = range(0x2B0000000000, 0x2E0000000000)


def quietly(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def monitor(line: str) -> str:
    return quietly(f"monitor {line}")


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


def select_users_call(event: Any) -> None:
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


def on_stop(event: Any) -> None:
    thread = gdb.selected_thread()
    if thread is None:
        return
    if gdb.newest_frame().pc() in DEVICE_CODE:
        if thread.name is None and type(event) is not gdb.StopEvent:  # this gdb cannot read XML
            gdb.write(f"[{thread.details}]\n")
    elif type(event) is gdb.StopEvent or any(
        point.type != gdb.BP_BREAKPOINT for point in getattr(event, "breakpoints", [])
    ):
        select_users_call(event)


def host_and_device() -> None:
    global PROGRAM
    PROGRAM = Program()
    for command in ("run", "start", "starti"):
        define_hook(command, "python PROGRAM.before_run()")
    define_hook("continue", "python PROGRAM.before_continue()")
    gdb.events.stop.connect(on_stop)
    quietly("skip -rfunction ^dim3::dim3")  # so that `step` on a launch goes on to the kernel
    send_settings()


def register_disassembler() -> None:
    disassembler = importlib.import_module("gdb.disassembler")  # since gdb 13

    class Ptx(disassembler.Disassembler):  # type: ignore[misc,name-defined,unused-ignore]
        def __call__(self, info: Any) -> Any:
            if info.address not in DEVICE_CODE:
                return None
            if inside := info.address % STATEMENT_BYTES:
                return disassembler.DisassemblerResult(STATEMENT_BYTES - inside, "(under way)")
            ptx = re.search(r"<(.*)>$", disassembler.builtin_disassemble(info).string)
            return disassembler.DisassemblerResult(STATEMENT_BYTES, ptx[1]) if ptx else None

    disassembler.register_disassembler(Ptx("ptx"))


LIBRARIES = Path(__file__).parent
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
for command in ("until", "advance", "finish"):
    define_hook(command, "monitor stay")
with contextlib.suppress(ImportError):
    register_disassembler()
if getattr(gdb.selected_inferior().connection, "type", None) == "remote":
    device_alone()
