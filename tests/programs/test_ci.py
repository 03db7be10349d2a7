"""Going on after errors, suppressions, SARIF, parallel runs under CTest, and the progress line."""

import fcntl
import json
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from conftest import CARD_UNUSED

SOURCE = Path(__file__).resolve().parent / "reports" / "faults.cu"
HANG_S = 120


def line_of(text):
    (number,) = [n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line]
    return number


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def program(build):
    return build(SOURCE, "-lineinfo", "-g")


def test_keep_going_drops_the_access_and_the_launch_succeeds(run, program):
    stopped = run(program, "copy")
    assert (stopped.status, stopped.stdout.split()[0]) == (1, "cudaErrorIllegalAddress")
    went_on = run(program, "copy", options=["--keep-going"])
    assert (went_on.status, went_on.stdout) == (1, "cudaSuccess 5\n")
    assert [(error["kind"], error["count"]) for error in went_on.errors] == [("out-of-bounds", 1)]


def test_seed_changes_the_order_and_repeats(run, program):
    def winners(seed):
        return run(program, "order", options=["--workers", "1", "--seed", seed]).stdout

    in_order, shuffled = winners(0), winners(5)
    assert in_order.split() == [str(thread) for thread in range(32)]
    assert shuffled != in_order and sorted(shuffled.split()) == sorted(in_order.split())
    assert winners(5) == shuffled


# Suppressions


@pytest.fixture
def suppress(run, tmp_path):
    def run_with_rules(rules, *words, options=()):
        (tmp_path / "known.supp").write_text(f"version 1\n{rules}\n", encoding="utf-16", newline="\r\n")
        outcome = run(*words, options=["--suppress", "known.supp", *options])
        return outcome, read_json(tmp_path / "report.json").get("suppressed", [])

    return run_with_rules


def test_suppressed_findings_are_counted_and_do_not_fail_the_run(suppress, program, tmp_path):
    rule = f"out-of-bounds kernel=copy file=reports/faults.cu:{line_of('void copy')}"
    script = 'cd /; "$0" copy; "$0" copy'
    outcome, (record,) = suppress(f"trap\n{rule}", "sh", "-c", script, program, options=["--sarif", "s"])
    assert (outcome.status, outcome.findings, outcome.stderr) == (0, [], "ptxemu: 1 finding suppressed\n")
    assert (record["count"], record["suppression"]) == (2, {"line": 3, "rule": rule})
    assert read_json(tmp_path / "s")["runs"][0]["results"] == []


def test_a_rule_for_one_caller_does_not_hide_another(suppress, program):
    outcome, (record,) = suppress("* function=known", program, "overrun", options=["--keep-going"])
    (error,) = outcome.errors
    assert outcome.status == 1 and (error["count"], record["count"]) == (32, 32)
    assert (len(error["stack"]), len(record["stack"])) == (2, 3)


def test_leaks_are_suppressed_by_their_allocation(suppress, program):
    rule = f"leak function=main file=faults.cu:{line_of('cudaMallocManaged')}"
    outcome, suppressed = suppress(rule, program, "none", options=["--check", "leak"])
    assert [leak["line"] for leak in outcome.warnings] == [line_of("cudaMalloc(")] and len(suppressed) == 1


def test_a_path_matches_however_the_compiler_spelled_it(ptxemu, tmp_path):
    for folder in ["src", "build"]:
        (tmp_path / folder).mkdir()
    (tmp_path / "src/a.cu").write_text("")
    (tmp_path / "k.ptx").write_text(
        f'.version 8.0\n.target sm_90\n.address_size 64\n.file 1 "{tmp_path}/src/../build/../src/./a.cu"\n'
        ".visible .entry k() {\n.loc 1 7 1\ntrap;\n}\n"
    )
    (tmp_path / "known.supp").write_text("version 1\ntrap file=src/a.cu:7")
    outcome = ptxemu("launch", "--suppress", "known.supp", "k.ptx", "k", "--grid", "1", "--block", "1")
    assert "1 finding suppressed" in outcome.stderr


def test_bad_suppression_file_stops_the_run(ptxemu, tmp_path):
    (tmp_path / "bad.supp").write_text("version 1\n\nrace kernal=k\n")
    for name, words in [("bad.supp", "bad.supp:3:6: expected kernel="), ("missing", "No such file")]:
        outcome = ptxemu("run", "--suppress", name, "echo", "ran")
        assert (outcome.status, outcome.stdout) == (2, "") and words in outcome.stderr


# SARIF


def position(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_sarif_has_paths_from_the_top_of_the_checkout(build, ptxemu, tmp_path):
    for folder in [".git", "build", "my lib"]:
        (tmp_path / "checkout" / folder).mkdir(parents=True)
    (tmp_path / "checkout/my lib/.git").write_text("gitdir: a submodule's")
    source = shutil.copy(SOURCE, tmp_path / "checkout/my lib")
    outcome = ptxemu("run", "--sarif", "out.sarif", source, "overrun", cwd=tmp_path / "checkout/build")
    log = read_json(tmp_path / "checkout/build/out.sarif")
    ((result,),) = [run["results"] for run in log["runs"]]
    assert (outcome.status, log["version"], result["ruleId"], result["level"]) == (
        1,
        "2.1.0",
        "out-of-bounds",
        "error",
    )
    assert result["ruleId"] in [rule["id"] for rule in log["runs"][0]["tool"]["driver"]["rules"]]
    assert "by block (0,0,0) thread (0,0,0)" in result["message"]["text"]
    uri = "my%20lib/faults.cu"
    assert [position(place) for place in result["locations"]] == [(uri, line_of("void put"))]
    assert [position(place) for place in result["relatedLocations"]] == [(uri, line_of("cudaMalloc("))]
    lines = [position(frame["location"])[1] for frame in result["stacks"][0]["frames"]]
    assert lines == [line_of("void put"), line_of("void known"), line_of("known(values)")]


def test_sarif_folder_never_replaces_what_is_not_ours(ptxemu, tmp_path):
    (tmp_path / "ptxemu.sarif").write_text("{}")
    outcome = ptxemu("run", "--sarif", ".", "true")
    assert outcome.status == 2 and "cannot add to" in outcome.stderr
    assert (tmp_path / "ptxemu.sarif").read_text() == "{}"


# Parallel runs


def test_file_is_replaced_later_but_not_while_it_is_in_use(build_dir, environment, ptxemu, program, tmp_path):
    words = [
        build_dir / "bin/ptxemu",
        "run",
        "--report",
        "r.json",
        "sh",
        "-c",
        'echo; read x; "$0" copy',
        program,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, cwd=tmp_path, **pipes) as first:
        first.stdout.readline()
        assert "goes to 'r-2.json'" in ptxemu("run", "--report", "r.json", "true").stderr
        first.communicate(b"\n")
    assert [len(read_json(tmp_path / name)["findings"]) for name in ["r.json", "r-2.json"]] == [1, 0]
    assert ptxemu("run", "--report", "r.json", "true").stderr == CARD_UNUSED
    assert read_json(tmp_path / "r.json") == {"version": 1, "findings": [], "card_unused": True}


@pytest.fixture(scope="module")
def project(build_dir, environment, tmp_path_factory):
    """A build of reports/project whose tests have ptxemu for their launcher."""
    folder = tmp_path_factory.mktemp("project")
    launcher = f"{build_dir}/bin/ptxemu;run;--workers;1"
    options = [f"-DCMAKE_CROSSCOMPILING_EMULATOR={launcher}", "-DCMAKE_CUDA_ARCHITECTURES=90-virtual"]
    for words in [["-S", SOURCE.parent / "project", "-B", folder, "-GNinja", *options], ["--build", folder]]:
        done = subprocess.run(["cmake", *words], env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder


def failed_tests(output):
    return sorted(re.findall(r"\d+ - (\w+) \(Failed\)", output))


def test_ctest_with_a_folder_keeps_every_report(project, environment, tmp_path):
    folder = tmp_path / "new" / "reports"
    env = {**environment, **{name: f"{folder}/" for name in ["PTXEMU_REPORT", "PTXEMU_SARIF", "PTXEMU_HTML"]}}
    done = subprocess.run(["ctest", "-j6"], cwd=project, env=env, capture_output=True, text=True, check=False)
    assert failed_tests(done.stdout) == ["child", "overrun", "overrun_again"]
    reports = [read_json(path) for path in folder.glob("faults*.json")]
    assert {report["command"][-1]: len(report["findings"]) for report in reports} == {
        **{"clean1": 0, "clean2": 0, "clean3": 0},
        **{"overrun": 1, "again": 1, "parent": 1},
    }
    assert len(list(folder.glob("faults*.html"))) == 6
    (run,) = read_json(folder / "ptxemu.sarif")["runs"]
    assert sorted(result["occurrenceCount"] for result in run["results"]) == [1, 64]


def test_ctest_under_one_run_gives_one_report(project, run, tmp_path):
    outcome = run("ctest", "--test-dir", project, "-j6", options=["--sarif", "all.sarif"])
    assert failed_tests(outcome.stdout) == ["child", "overrun", "overrun_again"]
    assert sorted(error["count"] for error in outcome.errors) == [1, 64]
    assert len(read_json(tmp_path / "all.sarif")["runs"][0]["results"]) == 2
    assert not list(project.glob("*.sarif")) and sorted(os.listdir(tmp_path)) == ["all.sarif", "report.json"]


# The progress line

ROWS = 24
# Between saving and restoring the cursor, each sets which rows scroll, and writes only on the last.
DRAWING = re.compile(rb"\033D\033\[A\0337\033\[1;23r\033\[9999;1H\033\[0m\033\[2K([^\033\n]*)\0338")
CLEARING = b"\0337\033[r\033[9999;1H\033[0m\033[2K\0338"


class Terminal:
    def __init__(self, words, environment):
        self.screen, terminal = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, 100, 0, 0))
        self.process = subprocess.Popen(
            words,
            env={**environment, "TERM": "xterm", "NO_COLOR": "1"},
            stdin=subprocess.PIPE,
            stderr=terminal,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),  # noqa: PLW1509
            bufsize=0,
        )
        os.close(terminal)
        self.shown = b""

    def wait_for(self, pattern):
        start = len(self.shown)
        while not re.search(pattern, self.shown[start:], re.DOTALL):
            assert select.select([self.screen], [], [], HANG_S)[0], self.shown
            self.shown += os.read(self.screen, 4096)


@pytest.fixture
def terminal(build_dir, environment, program):
    opened = Terminal([build_dir / "bin/ptxemu", "run", "--workers", "1", program, "slow"], environment)
    with opened.process:
        try:
            opened.wait_for(rb"3 of 8 blocks done \(37%\) after \d+ s, in slow\(int volatile\*\)")
            yield opened
        finally:
            opened.process.kill()
            os.close(opened.screen)


def test_progress_line_leaves_all_other_output_whole(terminal):
    terminal.process.stdin.write(b"\n")
    terminal.wait_for(rb"out-of-bounds.*blocks done")
    terminal.process.stdin.write(b"\n")
    terminal.wait_for(rb"1 error found")
    assert terminal.shown.rindex(CLEARING) > terminal.shown.rindex(b"blocks done")
    rest = DRAWING.sub(b"", terminal.shown).replace(CLEARING, b"")
    assert (
        rest.startswith(b"half a line, and the rest\r\nptxemu: error: out-of-bounds") and b"\033" not in rest
    )


def test_terminal_is_restored_when_the_program_is_killed(terminal):
    terminal.process.send_signal(signal.SIGTERM)
    terminal.wait_for(re.escape(CLEARING))
    assert terminal.process.wait() == -signal.SIGTERM
