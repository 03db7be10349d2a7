"""Drives the real gdb. Expected values are worked out from the sources in debugger/."""

import os
import re
import signal
import socket
import stat
import subprocess
import sys

import pytest
from conftest import HANG_S, ROOT
from debugging import Reader, build_tour, expect_in_order, follow, place

pytest_plugins = ["gdb_sessions"]


@pytest.fixture(scope="module")
def tour(build):
    return build_tour(build)


def test_calls_recursion_and_inlining(gdb, tour):
    follow(
        gdb,
        [tour, "calls"],
        ("break calls if blockIdx.x == 1 && threadIdx.x == 5", "Breakpoint 1 at"),
        ("run", "block (1,0,0) thread (5,0,0)", "calls (out=0x", "count=80", place("calls")),
        (f"until {place('call-factorial')}", "@call-factorial"),
        ("info locals", "digits = {45, 46, 47}", "i = 45", "shade = dark"),
        ("print given", "{whole = 9, half = 0.25}"),
        ("step", "factorial (n=4)"),
        (f"tbreak {place('base')}",),
        ("continue", "thread (5,0,0)", "factorial (n=1)"),
        ("backtrace", "(n=1)", "(n=2)", "(n=3)", "(n=4)", "in calls (", place("call-factorial")),
        ("up 2", "@recurse"),
        ("print kept", "{3, -3}"),
        ("finish", "factorial (n=4)", "= 6"),
        ("finish", "@call-factorial", "= 24"),
        ("next", "@call-square"),
        ("step", "square (side=45)"),
        ("backtrace", "#0  square", "#1  calls"),
        ("tbreak split",),
        ("continue", "split (value=50)"),
        ("finish", "{whole = 50, half = 25}"),
        ("next", "@call-third"),
        ("step", "third (value=46)"),
        ("finish", "= 11.5"),
        ("tbreak maths::twice<int>",),
        ("continue", "maths::twice<int> (value=2025)"),
        ("x/i $pc", re.compile(r":\tadd\.s32 %r2, %r1, %r1;\n")),
        ("stepi",),
        ("print ptx.r2", "= 4050"),
        ("print blockDim", "{x = 40, y = 1, z = 1}"),
        ("continue", "cudaSuccess: 83 91", "exited normally"),
    )


def test_variables_in_every_space_can_be_changed(gdb, tour):
    # out[0] = (0 + weights[0] + digits) + product + pair.whole + given.whole + visits
    follow(
        gdb,
        [tour, "calls"],
        (f"tbreak {place('call-twice')}",),
        ("continue",),
        ("print weights", "{2, 3, 5, 7}"),
        ("set var weights[0] = 100000",),
        ("set var digits[2] = 20000",),
        ("set var product = 3000",),
        ("set var pair.whole = 400",),
        ("set var visits = 50",),
        (f"tbreak {place('loop')}",),
        ("continue",),
        ("delete",),
        ("until",),
        ("until", "@after-loop"),
        ("continue", f"cudaSuccess: {100000 + 20001 + 3000 + 400 + 9 + 50} 101"),
    )


def test_steps_stay_with_the_thread_across_barriers_divergence_and_shuffles(gdb, tour):
    output = follow(
        gdb,
        [tour, "exchange"],
        (f"break {place('barrier')}",),
        ("continue", "block (0,0,0) thread (0,0,0)"),
        (
            "info cuda threads",
            "thread (0,0,0) to (31,0,0)",
            place("barrier"),
            "(32,0,0) to (63,0,0)",
            "not started",
        ),
        ("next", "@mirror"),
        ("print extra", "{1, 2, 3, 4}"),
        ("set var tile[63] = 7",),
        ("next", "@call-neighbour"),
        ("next", "@diverge"),
        ("next", "@even"),
        ("info cuda warps", "* warp  0  lanes 0x55555555", "warp  0  lanes 0xaaaaaaaa", "warp  1"),
        ("next", "@shuffle"),
        ("next", "@publish"),
        ("cuda print swapped", "(0,0,0)  1062", "(1,0,0)  2007", "(31,0,0)  2033"),
        ("next", "}"),
        ("next", "The thread has ended"),
    )
    assert output.count("hit Breakpoint") == 1


def test_a_breakpoint_on_a_barrier_stops_every_warp(gdb, tour):
    output = gdb([tour, "exchange"], f"break {place('barrier')}", *["continue"] * 7)
    hits = re.findall(r"block \((\d),0,0\) thread \((\d+),0,0\)\" hit", output)
    assert hits == [(block, thread) for block in "012" for thread in ("0", "32")]
    assert "exited normally" in output


def test_any_thread_of_a_three_dimensional_grid_can_be_chosen(gdb, tour):
    follow(
        gdb,
        [tour, "cube"],
        (f"break {place('mark')}",),
        ("continue",),
        ("cuda block (1,2,1) thread 3,1,4", "block (1,2,1) thread (3,1,4), warp 1, lane 23", "@mark"),
        ("print i", f"= {11 * 60 + 55}"),
        ("print threadIdx", "{x = 3, y = 1, z = 4}"),
        ("cuda block 1 warp 0 lane 5", "block (1,0,0) thread (1,1,0)"),
        ("print i", "= 65"),
        ("stepi",),
        ("cuda thread", "block (1,0,0) thread (1,1,0)"),
        ("info cuda kernels", "* kernel 1  grid (2,3,2)  block (4,3,5)  mark(int*, int)"),
        ("cuda thread 4", "no such thread"),
        ("delete",),
        ("continue", "cudaSuccess: 1000 1000"),
    )


def test_conditions(gdb, tour):
    output = follow(
        gdb,
        [tour, "million"],
        ("set $wanted = 38.5",),
        (f"tbreak {place('mark')} if scaled == $wanted",),  # only gdb can judge that
        ("continue", "block (0,0,0) thread (77,0,0)"),
        (f"tbreak {place('mark')} if scaled > 262143.75",),
        ("continue", "block (2048,0,0) thread (0,0,0)"),
        ("break mark if blockIdx.x == 4095 && threadIdx.x == 255",),
        ("continue", "block (4095,0,0) thread (255,0,0)"),
        # Thread numbers would be far higher had gdb been asked about the others.
        ("print $_thread < 100", "= true"),
        ("delete",),
        (f"break {place('mark')} if i == 1000000",),
        ("reverse-continue", "block (3906,0,0) thread (64,0,0)"),
        ("print out[999900]@2", f"{{{2**20 + 499950}, {2**20 + 499950}}}"),
        ("print out[1000000]", "= 0"),
        ("delete",),
        ("continue", f"cudaSuccess: {2**20} {2**20}"),
    )
    assert "one thread at a time" not in output


def test_several_modules_and_launches_and_the_programs_own_input(gdb, tour):
    output = follow(
        gdb,
        [tour, "both", "ask"],
        ("tbreak exchange",),
        (f"break {place('greeted', 'second.cu')}",),
        ("continue", "exchange (out="),
        ("continue", "greet (", "round=1"),
        ("reverse-next", "@greet"),
        ("continue", "round=1"),
        ("continue", "round=2"),
        ("continue", "read hello", "cudaSuccess: 2 "),
        options=["--gpu", "a100"],
        stdin="hello\n",
    )
    assert output.count("round 1\n") == 1


def test_watchpoints_stop_in_the_thread_that_made_the_access(gdb, tour):
    follow(
        gdb,
        [tour, "exchange"],
        ("tbreak exchange",),
        ("continue",),
        ("watch tile[40]", "Hardware watchpoint"),
        ("continue", "thread (40,0,0)", "New value = 40"),
        ("delete",),
        ("rwatch tile[40]",),
        ("continue", "thread (23,0,0)", "Value = 40", "@mirror"),
        ("delete",),
        ("watch out[70]",),
        ("continue", "block (1,0,0) thread (6,0,0)", "Old value = 0", f"New value = {1156 + 107}"),
        ("delete",),
        ("awatch -l out[130]",),
        ("continue", "block (2,0,0) thread (2,0,0)", f"New value = {1260 + 203}"),
    )


def test_watching_a_register(gdb, tour):
    follow(
        gdb,
        [tour, "calls"],
        (f"tbreak {place('loop')} if i == 3",),
        ("continue",),
        ("watch sum",),
        ("continue", "thread (3,0,0)", "Old value = 25", "New value = 28"),
    )


def test_going_back_finds_who_wrote_a_value(gdb, tour):
    follow(
        gdb,
        [tour, "exchange"],
        (f"tbreak {place('publish')} if blockIdx.x == 1 && t == 3",),
        ("continue",),
        ("next",),
        ("print out[67]", f"= {2161 + 104}"),
        ("reverse-next", "@publish"),
        ("print out[67]", "= 0"),
        ("reverse-next", "@shuffle"),
        ("reverse-next", "@odd"),
        ("reverse-next", "@diverge"),
        ("reverse-step", "neighbour (tile="),
        ("reverse-finish", "@call-neighbour"),
        ("watch tile[60]",),
        ("reverse-continue", "block (1,0,0) thread (60,0,0)", "Old value = 160", "@fill"),
        ("delete",),
        ("reverse-continue", "history"),
        ("continue", "cudaSuccess: 1063 2065"),
    )


def test_a_history_that_starts_inside_a_block_replays_without_findings(gdb, tour):
    output = follow(
        gdb,
        [tour, "exchange"],
        (f"tbreak {place('mirror')}",),
        ("run",),
        ("set var tile[63] = 7",),
        (f"tbreak {place('fill')} if blockIdx.x == 2",),
        ("continue", "block (2,0,0)"),
        ("reverse-continue", "history", "@mirror"),
        ("print tile[62]@2", "{62, 7}"),
        ("continue", "cudaSuccess: 1063 2009", "exited normally"),
    )
    assert "ptxemu: error" not in output


def test_a_fault_stops_on_its_line_with_the_state_intact(gdb, tour):
    output = follow(
        gdb,
        [tour, "overrun"],
        ("continue", "out-of-bounds write of 4 bytes", "block (3,0,0) thread (232,0,0)", "SIGSEGV", "@mark"),
        ("print i", "= 1000"),
        ("reverse-next",),
        ("reverse-next",),
        ("continue", "SIGSEGV"),
        ("continue", "cudaErrorIllegalAddress", "1 error found"),
    )
    assert "float scaled" in output  # after one step back or two, by gdb's release


def test_a_finding_that_is_not_fatal_stops_too(gdb, tour):
    follow(
        gdb,
        [tour, "lopsided"],
        ("continue", "only part of a warp", "SIGABRT", "@lopsided"),
        ("continue", "cudaSuccess: 1 1"),
    )


def test_classes_a_grid_barrier_and_an_assertion(gdb, tour):
    follow(
        gdb,
        [tour, "meet"],
        ("tbreak Stepper::ahead",),
        ("continue", "@ahead"),
        ("print *this", "<Counter> = {count = 0, low = 5, high = 17}, stride = 10"),
        ("finish", "= 10"),
        ("print stepper.high", "= 17"),
        (f"until {place('met', 'second.cu')}", "@met"),
        ("next", "@assert"),
        ("print other", "= 11"),
        ("cuda thread", "block (0,0,0) thread (0,0,0)"),
        ("continue", "assertion `other != 13` failed", "block (2,0,0)", "SIGABRT", "@assert"),
        ("print other", "= 13"),
    )


def test_lineinfo_steps_by_source_line(gdb, build):
    follow(
        gdb,
        [build("debugger/tour.cu", "-lineinfo"), "calls"],
        ("break square",),
        ("continue", "square () at", "@inlined"),
        ("backtrace", "#0  square", "#1  calls (out=0x", place("call-square")),
        ("next", re.compile(r"^5\d\t", re.M)),
        ("break maths::twice<int>",),
        ("continue", "@twice"),
    )


def test_plain_code_steps_through_the_ptx(gdb, build):
    follow(
        gdb,
        [build("debugger/tour.cu"), "cube"],
        ("break mark",),
        ("continue", ".ptx:", "ld.param.u64"),
        ("next", "ld.param.u32"),
        ("next",),
        ("print ptx", "= 1000,"),
    )


def test_thrust(gdb, build):
    follow(
        gdb,
        [build("engine/thrust.cu", "-G")],
        ("break DeviceReduceKernel if threadIdx.x == 33",),
        ("continue", "thread (33,0,0)", "DeviceReduceKernel<"),
        ("print num_items", re.compile(r"= \d{7}\n")),
        ("delete",),
        ("break ConsumeTile",),
        ("continue", "ConsumeTile<"),
        ("backtrace", "#0", "ConsumeTile<", "ConsumeTiles", "DeviceReduceKernel<"),
        ("next",),
        ("print this->temp_storage", "{"),
    )


def test_machine_interface_and_interrupt(start, tour):
    with start("gdb", "-nx", "--interpreter=mi", tour, "spin") as child:
        reader = Reader(child.stdout.fileno())

        def ask(command, pattern=r"\^(done|error).*\n"):
            child.stdin.write(f"{command}\n".encode())
            child.stdin.flush()
            return reader.until(pattern)

        stopped = r"\*stopped,reason=.*\n"
        ask('-break-insert -f -t -c "threadIdx.x == 3" spin')
        assert 'func="spin"' in ask("-exec-continue", stopped)
        assert 'value="3"' in ask("-var-create x * threadIdx.x")
        assert 'name="block (0,0,0) thread (3,0,0)"' in ask("-thread-info")
        assert 'name="flag"' in ask("-stack-list-variables --all-values")
        assert "ld.volatile" in ask('-data-disassemble -s $pc -e "$pc + 32" -- 0')
        ask("-exec-continue", r"\*running.*\n\(gdb\)")
        stop = reader.interrupt(lambda: child.send_signal(signal.SIGINT), stopped)
        expect_in_order(stop, 'signal-name="SIGINT"', 'func="spin"')
        ask("-data-evaluate-expression *flag=5")
        assert "cudaSuccess: 5 0" in ask("-exec-continue", stopped)
        child.stdin.close()
        assert child.wait(HANG_S) == 0


def waiting_address(child):
    return Reader(child.stderr.fileno()).until(r"target remote \S+\n").split()[-1]


def test_plain_target_remote_on_a_loopback_port(start, tour):
    with start("run", "--gdb", ":0", tour, "exchange") as child:
        address = waiting_address(child)
        with open("/proc/net/tcp") as table:
            assert f"0100007F:{int(address[1:]):04X} " in table.read()
        commands = [
            f"target remote 127.0.0.1{address}",
            "set breakpoint pending on",
            f"break {place('barrier')}",
        ]
        commands += ["continue", "monitor cuda block 2 thread 9", "info threads", "thread 3", "print tile[9]"]
        words = [word for command in [*commands, "detach"] for word in ("-ex", command)]
        done = subprocess.run(
            ["gdb", "-nx", "-batch", *words], capture_output=True, text=True, timeout=HANG_S
        )
        expect_in_order(done.stdout, "@barrier", "block (2,0,0) thread (9,0,0)", "= 209")
        assert child.communicate(timeout=HANG_S)[0] == b"cudaSuccess: 1063 2065\n"


# Connects as another user, and prints the answer to a first packet.
STRANGER = """
import os, socket, sys
family, address = sys.argv[1:]
os.setuid(65534)
peer = socket.socket(getattr(socket, family))
hosts = {"AF_INET": "127.0.0.1", "AF_INET6": "::ffff:127.0.0.1"}
peer.connect((hosts[family], int(address[1:])) if family in hosts else address)
try:
    peer.sendall(b"$?#3f")
    print(peer.recv(100))
except ConnectionError:
    print(b"")
"""


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("family", ["AF_INET", "AF_INET6", "AF_UNIX"])
def test_only_the_user_who_started_the_run_is_admitted(start, tour, tmp_path, family):
    if family == "AF_INET6" and not os.path.exists("/proc/net/tcp6"):
        pytest.skip("this system has no IPv6")
    with start("run", "--gdb", tmp_path / "stub" if family == "AF_UNIX" else ":0", tour, "exchange") as child:
        address = waiting_address(child)
        if family == "AF_UNIX":  # the file's mode must not be the only guard
            os.chmod(address, 0o666)
            os.chmod(tmp_path, 0o711)
            address = "stub"

        def answer_to(script):
            words = [sys.executable, "-c", script, family, address]
            return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=HANG_S).stdout

        assert answer_to(STRANGER) == "b''\n"
        assert answer_to(STRANGER.replace("65534", "0")).startswith("b'+")
        stdout, stderr = child.communicate(timeout=HANG_S)
        assert stdout == b"cudaSuccess: 1063 2065\n" and b"refused a connection" in stderr


def test_bad_packets_and_a_vanishing_debugger_leave_the_program_unharmed(start, tour, tmp_path):
    with start("run", "--gdb", tmp_path / "stub", tour, "exchange") as child:
        assert stat.S_IMODE(os.stat(waiting_address(child)).st_mode) == 0o600
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(str(tmp_path / "stub"))
            reader = Reader(peer.fileno())

            def ask(packet):
                peer.sendall(f"${packet}#{sum(packet.encode()) % 256:02x}".encode())
                return re.search(r"\$(.*)#", reader.until(r"\$.*#..")).group(1)

            peer.sendall(b"noise$g#00$" + b"m" * 200_000 + b"#00")
            assert ask("vFile:open:" + str(tour).encode().hex() + ",0,0") == "F-1,2"
            assert ask("vFile:pread:0,10,0") == "F-1,2"
            for packet in [
                "m",
                "m0,ffffffffffffffff",
                "M0,4:00",
                "Z9,0,0",
                "Z0,8,1;Xff,0",
                "vCont;",
                "vCont;r1",
                "Hx",
            ]:
                assert ask(packet) == "E01", packet
            assert ask("no such packet") == ""
            assert "swbreak" in ask("vCont;c")  # the module has loaded
            assert ask("Z0,10000008,1;X3,210000") == "OK"  # a condition that loops
        assert child.communicate(timeout=HANG_S)[0] == b"cudaSuccess: 1063 2065\n"
        assert child.returncode == 0 and not (tmp_path / "stub").exists()


def test_wrong_calls(ptxemu, tour, tmp_path):
    assert "names a host" in ptxemu("run", "--gdb", "somewhere:1234", tour).stderr
    (tmp_path / "file").write_text("kept")
    assert "cannot listen" in ptxemu("run", "--gdb", tmp_path / "file", tour).stderr
    assert (tmp_path / "file").read_text() == "kept"
    outcome = ptxemu("debug", "true")
    assert outcome.status == 2 and "nothing to debug" in outcome.stderr


@pytest.mark.parametrize("number", [1, 2])
def test_the_manuals_transcript_is_true(gdb, number):
    manual = (ROOT / "docs/debugging.md").read_text()
    section = manual.split("$ ptxemu gdb examples/smooth.cu\n")[number].partition("\n## ")[0]
    transcript = "".join(section.split("```")[::2])
    steps = []
    for line in transcript.splitlines():
        if line.startswith("(gdb) "):
            steps.append([line.removeprefix("(gdb) ")])
        elif line:
            steps[-1].append(re.compile(r"\s+".join(map(re.escape, line.split())).replace(r"\.\.\.", ".*")))
    assert len(steps) > 3
    follow(gdb, [ROOT / "examples/smooth.cu"], *steps)
