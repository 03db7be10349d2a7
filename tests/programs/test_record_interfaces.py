"""What `ptxemu record` follows besides the runtime's launches, and what `diff` excuses."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
from recordings import HANDLES, Recording

SOURCE = Path(__file__).parent / "validation" / "interfaces.cu"
EXPONENTIALS, INEXACT_SUM, EXACT_SUM, LAST_BLOCK = range(1, 5)


@pytest.fixture(scope="module")
def record(build, build_dir, environment, tmp_path_factory):
    def record_scenario(name, *options):
        path, command = tmp_path_factory.mktemp(name) / "run.rec", build_dir / "bin" / "ptxemu"
        program = build(SOURCE, "-lineinfo", "-arch=compute_90", "-lcuda")
        words = [command, "run", command, "record", "-o", path, *options, program, name]
        done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
        assert [each.name for each in path.parent.iterdir()] in ([], ["run.rec"])
        return path, done

    return record_scenario


@pytest.mark.parametrize(
    ("scenario", "output", "summary"),
    [
        ("driver", "7\n", "4 launches: 4 identical"),
        ("graph", "3 6 2 3\n", "5 launches: 5 identical"),
        ("tensors", "-5 -6\n", "1 launch: 1 identical"),
        ("processes", "", "6 launches: 6 identical"),
    ],
)
def test_it_is_recorded_and_replayed(record, ptxemu, scenario, output, summary):
    path, done = record(scenario)
    assert (done.returncode, done.stdout) == (0, output), done.stderr
    outcome = ptxemu("diff", path)
    assert outcome.status == 0 and summary in outcome.stdout, outcome


def test_a_graph_that_cannot_be_followed_fails_the_diff(record, ptxemu):
    path, done = record("allocating")
    outcome = ptxemu("diff", path)
    assert done.returncode == 0 and outcome.status == 1
    assert "not compared: launch 1, a graph\n  it allocates" in outcome.stdout


def test_handles_may_be_a_cards_small_numbers(record, ptxemu, tmp_path):
    path, done = record("images")
    value, *handles = done.stdout.split()
    assert value == "6.5", done.stderr
    recording = Recording(path)
    for handle, on_a_card in zip(handles, (1, 2, 1), strict=True):
        recording.replace(struct.pack("<Q", int(handle)), struct.pack("<Q", on_a_card))
    assert "1 identical" in ptxemu("diff", recording.write(tmp_path / "small.rec")).stdout

    array = [buffer.name for buffer in recording.buffers(1)].index("array")
    recording.flip(1, array, 4 * (16 + 3))
    outcome = ptxemu("diff", recording.write(tmp_path / "planted.rec"))
    assert (
        outcome.status == 1
        and "of a 1024-byte array" in outcome.stdout
        and "thread (3,0,0)" in outcome.stdout
    )


def test_a_tensor_map_may_be_opaque(record, ptxemu, tmp_path):
    recording = Recording(record("tensors")[0])
    [handles] = recording.of_kind(HANDLES)
    assert struct.unpack_from("<II", handles) == (0, 2)
    for start in (8, 8 + 304):
        ours = bytes(handles[start : start + 128])
        recording.replace(ours, bytes(byte ^ 0x5A for byte in ours))
    assert "1 identical" in ptxemu("diff", recording.write(tmp_path / "opaque.rec")).stdout


@pytest.mark.parametrize(
    ("options", "kernels"),
    [
        (["--kernel", "triple"], ["triple"] * 3),
        (["--kernel", "add(int*", "--launches", "2-"], ["add"] * 2),
        (["--launches", "2-3"], ["triple", "add"]),
        (["--launches", "6"], ["triple"]),
    ],
)
def test_launches_are_chosen_across_processes(record, options, kernels):
    path, done = record("processes", *options)
    assert done.returncode == 0, done.stderr
    assert [re.search("[a-z]+", name)[0] for name in Recording(path).kernels()] == kernels


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--kernel", "absent"], 1, "no kernel that was launched has 'absent' in its name"),
        (["--launches", "7-"], 1, "there were only 6"),
        *((["--launches", text], 2, "a range such as 3-7") for text in ("0", "3-2", "-2", "2-x", "1,2")),
    ],
)
def test_a_choice_of_nothing_is_explained(record, options, status, message):
    path, done = record("processes", *options)
    assert done.returncode == status and message in done.stderr and not path.exists()


def test_an_unchanged_buffer_is_stored_once(record):
    path, done = record("unchanged")
    assert "recorded 20 launches" in done.stderr and path.stat().st_size < 1.1 * 2**20


@pytest.fixture(scope="module")
def causes(record):
    return record("causes")[0]


@pytest.mark.parametrize(
    ("launch", "element", "mask", "is_excused"),
    [
        (EXPONENTIALS, 5, 2, True),
        (EXPONENTIALS, 200, 2, True),
        (EXPONENTIALS, 5, 128, False),
        (EXPONENTIALS, 200, 128, False),  # far below the largest element
        (INEXACT_SUM, 0, 1, True),
        (EXACT_SUM, 0, 1, False),
        (LAST_BLOCK, 0, 1, False),
    ],
)
def test_a_cause_excuses_only_what_it_can_do(causes, ptxemu, tmp_path, launch, element, mask, is_excused):
    recording = Recording(causes)
    recording.flip(launch, 0, 4 * element, mask)
    outcome = ptxemu("diff", "--launch", launch, recording.write(tmp_path / "planted.rec"))
    assert (outcome.status == 0) == is_excused, outcome
    assert is_excused or "but in trials that never moved it so far" in outcome.stdout
