"""Host and device in one gdb. Expected values are worked out from debugger/threads.cu."""

import os
import re
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
from conftest import HANG_S
from debugging import SOURCES, Reader, expect_in_order, follow, in_threads

pytest_plugins = ["gdb_sessions"]

SUMS = "sums 106 206 306"


def test_a_tour_of_host_and_device(gdb, threads):
    """Something of everything in one session, for scripts/soak-debugger to repeat."""
    follow(
        gdb,
        [threads, "copies"],
        ("tbreak finished if job->number == 2",),
        ("tbreak offset_of if worker == 2",),
        ("run", "offset_of (worker=2)"),
        ("info cuda launch trace", in_threads("launch-fill")),
        ("return 500",),
        ("continue", "finished (job="),
        ("print job->sum", "= 205"),
        ("print job->values[0]", "= 500"),
        (f"tbreak {in_threads('launch-twice')}",),
        ("continue", "@launch-twice"),
        ("step", "@twice"),
        ("print share", "= <unassigned>"),
        (f"tbreak {in_threads('count')} if share > 9.1",),
        ("continue", "thread (37,0,0)"),
        ("print (float)share + offset_of(3)", "= 309.25"),
        ("next",),
        ("reverse-next", "@count"),
        ("watch -l values[5]",),
        ("continue", "Written by cudaMemset", "@memset"),
        ("delete",),
        ("set cuda break_on_launch application",),
        ("continue", "@twice"),
        ("info cuda devices", "* device 0"),
        ("set cuda break_on_launch none",),
        ("set cuda api_failures stop",),
        ("run mistakes", "cudaSetDevice returned", "@no-device"),
        ("continue", "cudaFree of an address", "@bad-free"),
    )


def test_one_continue_stops_on_either_side(gdb, threads):
    output = gdb(
        [threads],
        "break main",
        f"break {in_threads('store')} if i == 40",
        "break finished",
        "run",
        *["continue"] * 7,
    )
    stops = re.findall(r"Breakpoint \d, (\w+) \((?:values=\w+, worker=(\d))?", output)
    assert stops[0] == ("main", "")
    assert sorted(stops[1:]) == [("fill", "1"), ("fill", "2"), ("fill", "3"), *[("finished", "")] * 3]
    expect_in_order(output, SUMS, "exited normally")


def test_step_enters_a_kernel_whose_launch_is_on_the_hosts_stack(gdb, threads):
    follow(
        gdb,
        [threads],
        ("break offset_of if worker == 2",),
        ("run", "block (0,0,0) thread (0,0,0)", "offset_of (worker=2)"),
        ("info cuda launch trace", "fill(int*, int)", "work(void*)", in_threads("launch-fill")),
        ("info cuda devices", "* device 0  NVIDIA A100", "sm_80  108 SMs", "  device 1"),
        ("delete",),
        (f"tbreak {in_threads('launch-twice')}",),
        ("continue", "@launch-twice"),
        ("print values[5]", "= 105"),
        ("set var values[5] = 11",),
        ("print launches", "= 70"),
        ("step", "block (0,0,0) thread (0,0,0)", "@twice"),
        ("thread apply 1 backtrace", "in main (", in_threads("launch-twice")),
        (f"tbreak {in_threads('sums')}",),
        ("continue", "@sums"),
        ("print values[5]@2", "{22, 212}"),
        ("print launches", "= 71"),
        ("next", "strcmp"),
        options=["--gpu", "a100", "--devices", "2"],
    )


def test_a_kernels_name_does_not_stop_in_its_host_stub_and_next_passes_over_a_launch(gdb, threads):
    follow(
        gdb,
        [threads],
        ("tbreak twice",),
        ("run", "block (0,0,0) thread (0,0,0)", "@twice"),
        (f"tbreak {in_threads('launch-twice')}",),
        ("run", "@launch-twice"),
        ("set scheduler-locking on",),
        ("next", "@sums"),
        ("print values[1]", "= 202"),
    )


def test_arguments_input_environment_and_more_runs(gdb, threads, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/input").write_text("file\n")
    follow(
        gdb,
        [threads, "echo", "a > b", "*"],
        ("run", "[a > b][*] read piped", "exited normally"),
        ("set environment COLOUR=red",),
        ("cd inner",),
        ("run echo 'x y' $COLOUR < input", "[x y][red] read file, colour red"),
        ("run fail", SUMS, "exited with code 05"),
        ("break finished if job->sum == 105",),
        ("run children", "finished (job="),
        ("continue", "children 3 4", "exited normally"),
        stdin="piped\n",
    )


def test_signals_and_a_crash(gdb, threads):
    follow(
        gdb,
        [threads, "signal"],
        (f"break {in_threads('handler')}",),
        ("run", "received signal SIGUSR1"),
        ("continue", "@handler"),
        ("continue", "signalled", "exited normally"),
        ("run crash", "received signal SIGSEGV", "@crash"),
        ("print values[2]", "= 204"),
        ("continue", "terminated with signal SIGSEGV"),
    )


def test_host_findings_failures_and_launches_stop(gdb, threads):
    follow(
        gdb,
        [threads, "mistakes"],
        ("run", "cudaFree of an address that is not the start", "stopped", "in main (", "@bad-free"),
        ("print values[0]", "= 200"),
        ("set cuda api_failures stop",),
        ("set cuda break_on_launch application",),
        ("run", "@fill"),
        ("continue", "@fill"),
        ("continue", "@fill"),
        ("continue", "@twice"),
        ("continue", "cudaSetDevice returned cudaErrorInvalidDevice", "@no-device"),
        ("show cuda api_failures", "stop"),
    )


def test_watchpoints_see_memsets_copies_and_kernels(gdb, threads):
    follow(
        gdb,
        [threads, "copies"],
        ("tbreak copy_around",),
        ("run",),
        ("watch -l values[5]",),
        ("continue", "Written by cudaMemset", "Old value = 210", "New value = 0", "@memset"),
        ("continue", "Written by cudaMemcpy", "New value = 7", "@copy-in"),
        ("continue", "thread (5,0,0)", "New value = 14"),
        ("delete",),
        ("rwatch -l values[40]",),
        ("continue", "thread (40,0,0)"),
        ("continue", "Read by cudaMemcpyAsync", "@copy-across"),
        ("continue", "exited normally"),
    )


def test_a_kernel_that_waits_for_the_host_and_memory_that_both_write(gdb, threads):
    follow(
        gdb,
        [threads, "release"],
        (f"tbreak {in_threads('flag')}",),
        ("run",),
        ("set var *flag = 9",),
        ("watch -l *flag",),
        ("continue", "Old value = 9", "New value = 0", "release_kernel ("),
        (f"tbreak {in_threads('launched')}",),
        ("continue", "@launched"),
        ("info cuda kernels", "await(int volatile*)"),
        ("delete",),
        (f"tbreak {in_threads('released')}",),
        ("continue", "@released"),
        ("watch -l *flag",),
        ("continue", "Old value = 1", "New value = 2"),
        ("continue", "flag 2"),
    )


def test_breakpoints_in_the_c_library_do_not_stop_the_emulator(gdb, threads):
    follow(
        gdb,
        [threads],
        (f"tbreak {in_threads('launch-twice')}",),
        ("run",),
        ("break -qualified calloc",),
        ("ignore 2 100000",),
        (f"tbreak {in_threads('twice')}",),
        ("continue", "@twice"),
        ("print values[3]", "= 103"),
        ("continue", SUMS, "exited normally"),
    )


def test_python_and_a_math_library(gdb, tmp_path):
    follow(
        gdb,
        [sys.executable, SOURCES / "from_python.py"],
        ("break store",),
        ("run", "store (param_0=0x"),
        ("info cuda launch trace", "from_python.py:"),
        ("watch -l *param_0",),
        ("continue", "New value = 3"),
        ("continue", "Written by cublasSscal", "New value = 7.5"),
        ("delete",),
        ("continue", "scaled 7.5", "exited normally"),
        env={"TMPDIR": str(tmp_path)},
    )
    assert not list(tmp_path.iterdir())  # such as the listing of the PTX


def expect_device_alone(gdb, program, reason, **how):
    output = follow(
        gdb, program, ("tbreak twice",), ("run", "@twice"), ("continue", "Remote connection closed"), **how
    )
    expect_in_order(output, "debugging kernels alone", reason, "ended by signal 11")


def test_where_tracing_is_forbidden(gdb, threads, build):
    launcher = [build("debugger/forbid_tracing.cpp", compiler="g++")]
    expect_device_alone(gdb, [threads, "crash"], "forbids tracing", launcher=launcher)


def test_without_gdbserver(gdb, gdb_environment, ptxemu, threads, tmp_path):
    (tmp_path / "gdb").symlink_to(shutil.which("gdb", path=gdb_environment["PATH"]))
    expect_device_alone(gdb, [threads, "crash"], "no gdbserver", env={"PATH": str(tmp_path)})
    assert "no gdbserver" in ptxemu("doctor", threads, env={"PATH": f"{tmp_path}"}).stdout


def descendants(root):
    """Their names, by their ids."""
    found = {}
    for task in Path(f"/proc/{root}/task").iterdir():
        for child in map(int, (task / "children").read_text().split()):
            found |= {child: Path(f"/proc/{child}/comm").read_text().strip()} | descendants(child)
    return found


def is_alive(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("victim", "message"),
    [
        ("quit", ""),
        ("gdb", "gdb was ended by signal 9"),
        ("gdbserver", "gdbserver was ended by signal 9"),
        ("program", "terminated with signal SIGKILL"),
        ("bridge", "the bridge between gdb and the program was ended by signal 9"),
        ("command", ""),
    ],
)
def test_nothing_is_left_behind(start, gdb_environment, threads, tmp_path, victim, message):
    (scratch := tmp_path / "scratch").mkdir()
    env = gdb_environment | {"TMPDIR": str(scratch)}
    with start("gdb", "-nx", "-ex", "break twice", "-ex", "run", threads, "idle", env=env) as child:
        Reader(child.stdout.fileno()).until(r"@twice\n(?s:.*)\(gdb\) ")
        family = descendants(child.pid)
        ids = {name: process for process, name in reversed(family.items())}
        ids |= {"program": ids[threads.name[:15]], "bridge": ids["ptxemu"], "command": child.pid}
        if victim != "quit":
            os.kill(ids[victim], signal.SIGKILL)
        last_words = b"quit\n" if victim == "quit" else b"continue\nquit\n"
        output = b"".join(child.communicate(last_words, timeout=HANG_S)).decode()
    assert message in output
    deadline = time.monotonic() + HANG_S
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline, family
        time.sleep(0.01)
    assert victim == "bridge" or not list(scratch.iterdir())


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
def test_only_the_user_who_started_the_run_reaches_the_host(start, environment, threads, tmp_path):
    """A script stands in for a gdb that is slow to connect."""
    (tmp_path / "gdb").write_text(
        '#!/bin/sh\n[ $# = 1 ] && exit\nfor word; do echo "$word"; done; echo ready; read -r line\n'
    )
    (tmp_path / "gdb").chmod(0o755)
    with start("gdb", threads, env=environment | {"PATH": f"{tmp_path}:{environment['PATH']}"}) as child:
        words = Reader(child.stdout.fileno()).until("ready\n")
        folder = Path(re.search(r"(.*)/commands\n", words)[1])
        assert folder.stat().st_mode & 0o77 == 0
        folder.chmod(0o711)  # the files' modes must not be the only guard
        (folder / "gdb").chmod(0o666)
        with socket.socket(socket.AF_UNIX) as stranger:
            os.seteuid(65534)
            try:
                stranger.connect(str(folder / "gdb"))
            finally:
                os.seteuid(0)
            assert stranger.recv(100) == b""
        assert b"refused a connection" in child.communicate(b"\n", timeout=HANG_S)[1]
