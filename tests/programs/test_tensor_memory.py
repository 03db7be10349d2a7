"""Mistakes with tensor memory, each a finding that says what to change."""

import pytest
from conftest import HERE

pytest_plugins = ["gdb_sessions"]

TARGET = "-gencode=arch=compute_100a,code=compute_100a"


@pytest.fixture
def make(build, run):
    program = build("isa/tensor_memory.cu", TARGET, "-lineinfo")
    return lambda mistake, *options: run(program, mistake, options=["--gpu", "b200", *options])


@pytest.mark.parametrize("mistake", ["none", "unwritten_row_is_dropped"])
def test_the_right_program_is_clean(make, mistake):
    outcome = make(mistake, "--check", "all")
    assert (outcome.status, outcome.stdout, outcome.findings) == (0, "17 0\n", [])


@pytest.mark.parametrize(("mistake", "stale"), [("no_wait", "1"), ("no_commit_or_wait", "1")])
def test_a_result_is_not_there_until_it_is_waited_for(make, mistake, stale):
    assert make(mistake, "--check", "memory,sync").stdout.split()[0] == stale


def test_a_store_is_not_there_until_it_is_waited_for(make):
    assert make("no_store_wait", "--check", "memory,sync").stdout.split()[0] != "17"


@pytest.mark.parametrize(
    ("mistake", "kind", "advice"),
    [
        ("no_commit", "deadlock", "tcgen05.commit"),
        ("foreign_lanes", "out-of-bounds", "add (warp % 4 * 32) << 16"),
        ("beyond_allocation", "out-of-bounds", "has 0 to 31; allocate more"),
        ("use_after_free", "use-after-free", "put tcgen05.dealloc after a barrier"),
        ("leak", "leak", "must run tcgen05.dealloc"),
        ("every_warp_allocates", "deadlock", "let one warp allocate"),
        ("every_warp_frees", "invalid-free", "only one warp of the block may free"),
        ("odd_count", "trap", "48 is not 32, 64"),
        ("allocation_after_relinquish", "trap", "after the block's last tcgen05.alloc"),
        ("hopper_descriptor", "trap", "add 1ull << 46"),
        ("wrong_shape", "trap", "M (bits 24 to 28, in units of 16) must be 64 or 128"),
    ],
)
def test_mistakes_that_the_engine_finds(make, mistake, kind, advice):
    outcome = make(mistake, "--check", "memory,sync")
    assert [error["kind"] for error in outcome.errors][:1] == [kind] and advice in outcome.stderr


@pytest.mark.parametrize(
    ("mistake", "severity", "memory", "advice"),
    [
        ("no_commit_or_wait", "error", "tensor", "must follow it with tcgen05.commit"),
        ("no_wait", "error", "tensor", "wait for the phase of the mbarrier that its tcgen05.commit signals"),
        ("early_free", "error", "tensor", "release by tcgen05.dealloc"),
        ("no_store_wait", "error", "tensor", "must pass tcgen05.wait::st"),
        ("no_barrier", "error", "tensor", "meet this one at a barrier"),
        ("no_load_wait", "warning", "tensor", "should pass tcgen05.wait::ld"),
        ("no_fence_before", "warning", "tensor", "needs tcgen05.fence::before_thread_sync"),
        ("no_fence_after", "warning", "tensor", "needs tcgen05.fence::after_thread_sync"),
        ("no_proxy_fence", "error", "shared", "put fence.proxy.async after the stores"),
        ("early_refill", "error", "shared", "may still be reading its tile"),
    ],
)
def test_races(make, mistake, severity, memory, advice):
    outcome = make(mistake, "--check", "race")
    assert {(finding["kind"], finding["severity"]) for finding in outcome.findings} == {("race", severity)}
    assert f"race on {memory} memory" in outcome.stderr and advice in outcome.stderr


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("unwritten_sums", "make enable-input-d false for the first product"),
        ("unwritten_column", "read of uninitialised tensor memory"),
        ("unwritten_row", "no thread of its block has written it"),
        ("unwritten_is_stored", "no kernel, copy or memset has given it a value"),
    ],
)
def test_unwritten_values_are_followed_to_the_host(make, mistake, words):
    outcome = make(mistake, "--check", "init")
    assert [error["kind"] for error in outcome.errors] == ["uninitialized"] and words in outcome.stderr


def test_gdb_shows_tensor_memory_and_stops_at_a_leak(build, gdb):
    source = (HERE / "isa/tensor_memory.cu").read_text().splitlines()
    line = next(n for n, text in enumerate(source, 1) if text.startswith("  out[thread] ="))
    commands = [f"tbreak tensor_memory.cu:{line}", "run", "print tensor_memory[100][0]@2", "continue"]
    output = gdb(
        [build("isa/tensor_memory.cu", TARGET, "-g", "-G"), "leak"], *commands, options=["--gpu", "b200"]
    )
    assert "$1 = {17, 17}" in output and "32 columns of tensor memory are never freed" in output, output
