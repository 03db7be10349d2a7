"""The native tier around a program: its compiler, its cache, and all that can go wrong with them."""

import contextlib
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

NOT_BUILT = "native code could not be built"


@pytest.fixture(scope="module")
def program(build):
    return build("engine/native.cu", "-lineinfo")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache" / "ptxemu" / "native"


@pytest.fixture
def compiler(tmp_path):
    """compiler(BODY) writes a script that notes each call in `calls`, and then runs BODY."""

    def write(body='exec gcc "$@"'):
        path = tmp_path / "compiler"
        path.write_text(f"#!/bin/sh\necho $$ >> {tmp_path}/calls\n{body}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def native(ptxemu, program, tmp_path):
    def call(*arguments, when="always", compiler="gcc", options=(), before=()):
        variables = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PTXEMU_CC": str(compiler)}
        return ptxemu("run", "--native", when, *options, *before, program, *arguments, env=variables)

    return call


def calls(tmp_path):
    path = tmp_path / "calls"
    return path.read_text().split() if path.exists() else []


def assert_compiled(outcome):
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "right, compiled\n", "")


def assert_interpreted(outcome, why):
    assert (outcome.status, outcome.stdout) == (0, "right, interpreted\n"), outcome.stderr
    assert NOT_BUILT in outcome.stderr and why in outcome.stderr


def test_a_second_run_finds_its_code_in_a_private_cache(native, compiler, cache, tmp_path):
    script = compiler()
    assert_compiled(native("once", compiler=script))
    assert_compiled(native("once", compiler=script))
    assert len(calls(tmp_path)) == 1
    assert [path.suffix for path in cache.iterdir()] == [".so"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (cache, *cache.iterdir()))


def test_a_hot_kernel_is_compiled_unasked_and_repeats_its_order(native):
    assert_compiled(native("until_compiled", when="auto", options=["--workers", "1"]))


def test_never_starts_no_compiler(native, compiler, cache, tmp_path):
    outcome = native("once", when="never", compiler=compiler())
    assert (outcome.stdout, outcome.stderr, calls(tmp_path)) == ("right, interpreted\n", "", [])
    assert not cache.exists()


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("echo out of order; exit 1", "out of order"),
        ("kill -KILL $$", "failed"),
        ("echo rubbish > kernel.so", "could not be stored"),
    ],
)
def test_a_failed_build_leaves_the_run_interpreted(native, compiler, cache, body, why):
    assert_interpreted(native("once", compiler=compiler(body)), why)
    assert not list(cache.glob("build-*"))


def test_no_compiler_leaves_the_run_interpreted(native):
    assert_interpreted(native("once", compiler="no-such-compiler"), "there is no C compiler")
    outcome = native("once", when="auto", compiler="no-such-compiler")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "right, interpreted\n", "")


def test_a_full_disk_leaves_the_run_interpreted(native, cache):
    outcome = native("once", before=["prlimit", "--fsize=8192"])
    assert_interpreted(outcome, "cannot be written")
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:5000], lambda old: old[:4200] + bytes(200) + old[4400:]],
    ids=["emptied", "cut", "overwritten"],
)
def test_a_damaged_module_is_never_loaded(native, compiler, cache, tmp_path, damage):
    script = compiler(f'[ -e {tmp_path}/broken ] && exit 1; exec gcc "$@"')
    assert_compiled(native("once", compiler=script))
    [module] = cache.iterdir()
    module.write_bytes(damage(module.read_bytes()))
    (tmp_path / "broken").touch()
    assert_interpreted(native("once", compiler=script), "failed")
    (tmp_path / "broken").unlink()
    assert_compiled(native("once", compiler=script))


def test_a_cache_that_others_can_write_is_not_used(native, cache):
    assert_compiled(native("once"))
    for folder in cache, cache.parent:
        folder.chmod(0o777)
        assert_interpreted(native("once"), "not the user's alone")
        folder.chmod(0o700)


def test_the_cache_drops_what_was_used_longest_ago(native, cache):
    cache.mkdir(0o700, parents=True)
    for age in range(1, 5):
        with (cache / f"{age}.so").open("wb") as file:
            file.truncate(80 << 20)
        os.utime(cache / f"{age}.so", (0, 1_000_000 - age))
    (cache / "build-left").mkdir()
    (cache / "build-left" / "kernel.c").touch()
    os.utime(cache / "build-left", (0, 0))
    assert_compiled(native("once"))
    assert sorted(path.name for path in cache.iterdir() if len(path.stem) != 16) == ["1.so", "2.so"]


def test_parallel_runs_share_a_cache(native, cache):
    with ThreadPoolExecutor() as pool:
        for outcome in pool.map(native, ["once"] * 3):
            assert_compiled(outcome)
    assert len(list(cache.iterdir())) == 1


def test_no_name_from_the_program_reaches_the_source(native, compiler, tmp_path):
    assert_compiled(native("once", compiler=compiler(f'cp kernel.c {tmp_path}; exec gcc "$@"')))
    assert not re.search("take_tickets|native.cu", (tmp_path / "kernel.c").read_text())


def test_the_program_cannot_notice_the_compiler(native, compiler, tmp_path):
    script = compiler(
        f"ls /proc/$$/fd/ > {tmp_path}/descriptors; env > {tmp_path}/variables; touch {tmp_path}/started\n"
        f'until [ -e {tmp_path}/looked ]; do sleep 0.01; done; exec gcc "$@"'
    )
    assert_compiled(native("watch", compiler=script))
    assert "77" not in (tmp_path / "descriptors").read_text().split()
    assert not re.search("LD_PRELOAD|LD_AUDIT|PTXEMU", (tmp_path / "variables").read_text())


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_the_compiler_ends_with_the_program(native, compiler, cache, tmp_path, ending):
    script = compiler(f"sleep 300 & echo $! >> {tmp_path}/calls; touch {tmp_path}/started; wait")
    outcome = native(ending, when="auto", compiler=script)
    assert outcome.status == (0 if ending == "exit" else -9) and "still running" not in outcome.stderr
    assert calls(tmp_path) and not any(Path("/proc", process).exists() for process in calls(tmp_path))
    assert [path.suffix for path in cache.iterdir()] == ([".time"] if ending == "exit" else [])


def test_a_program_that_keeps_ending_before_its_build_gets_its_code(native, compiler, cache, tmp_path):
    script = compiler(
        f'touch {tmp_path}/started; [ -e {tmp_path}/works ] || sleep 300; sleep 0.2; exec gcc "$@"'
    )
    assert native("exit", when="auto", compiler=script).stdout == "right, interpreted\n"
    [noted] = cache.iterdir()
    noted.write_bytes((60 * 10**9).to_bytes(8, "little"))  # as after many such runs
    (tmp_path / "started").unlink()
    (tmp_path / "works").touch()
    assert native("exit", when="auto", compiler=script).status == 0
    assert list(cache.iterdir()) == [noted.with_suffix(".so")]


def test_a_compiler_that_is_slow_to_end_is_not_the_programs_orphan(native, compiler, tmp_path):
    script = compiler(
        f"echo $PPID > {tmp_path}/supervisor; kill -STOP $PPID; touch {tmp_path}/started; exec sleep 30"
    )
    outcome = native("kill", when="auto", compiler=script)
    with contextlib.suppress(ProcessLookupError):
        os.kill(int((tmp_path / "supervisor").read_text()), signal.SIGCONT)
    assert outcome.status == -9 and "outlived" not in outcome.stderr, outcome.stderr


def test_clang_builds_it_too(native):
    assert_compiled(native("once", compiler="clang"))


def test_a_finding_reads_the_same_both_ways(native):
    interpreted, compiled = (native("overrun", when=when) for when in ("never", "always"))
    assert "out-of-bounds write" in compiled.stderr
    assert (compiled.status, compiled.stderr) == (interpreted.status, interpreted.stderr)


def test_loads_of_lanes_that_run_in_turn_still_race(ptxemu, build, compiler, tmp_path):
    program = build("engine/sparse_rows.cu", "-lineinfo")
    script = compiler(f'cat kernel.c >> {tmp_path}/sources; exec gcc "$@"')
    variables = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PTXEMU_CC": str(script)}
    interpreted, compiled = (
        ptxemu("run", "--workers", "1", "--native", when, program, env=variables)
        for when in ("never", "always")
    )
    assert "\nSERIAL(" in (tmp_path / "sources").read_text()
    assert compiled.stdout == "0 wrong\n"
    assert re.findall(r"error: race .* overwrite_(\w+)", compiled.stderr) == ["column", "added", "taken"]
    reads = re.findall(r"the other access is the read .*\n  at .*sparse_rows.cu:(\d+)", compiled.stderr)
    assert reads == ["11", "11", "12"]
    assert compiled.stderr == interpreted.stderr
