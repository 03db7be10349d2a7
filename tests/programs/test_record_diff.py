"""`ptxemu record` and `ptxemu diff`, with the emulator standing in for the card."""

import json
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from recordings import CHUNK, LAUNCH, RESULT, Recording

SOURCE = Path(__file__).parent / "validation" / "pipeline.cu"
SAMPLE = SOURCE.with_name("pipeline-v1.rec")
HALVE, SCRAMBLE, REVERSE, FUSABLE, QUEUE_UP, STAMP, OVERRUN = range(1, 8)


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(f"pipeline.cu:{number}\n" for number, line in enumerate(lines, 1) if line.endswith(comment))


@pytest.fixture(scope="module")
def record(build, build_dir, environment, tmp_path_factory):
    def record_program(*arguments, flags=()):
        path, command = tmp_path_factory.mktemp("record") / "run.rec", build_dir / "bin" / "ptxemu"
        words = [
            command,
            "run",
            command,
            "record",
            "-o",
            path,
            build(SOURCE, "-lineinfo", *flags),
            *arguments,
        ]
        return path, subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    return record_program


@pytest.fixture(scope="module")
def recorded(record):
    path, done = record()
    assert (done.returncode, done.stdout) == (0, "cudaSuccess 6\n"), done.stderr
    assert "recorded 6 launches" in done.stderr
    return path


@pytest.fixture
def planted(recorded, ptxemu, tmp_path):
    def diff_with_flip(launch, byte, mask=1, options=()):
        recording = Recording(recorded)
        recording.flip(launch, 0, byte, mask)
        return ptxemu("diff", *options, "--launch", launch, recording.write(tmp_path / "planted.rec"))

    return diff_with_flip


def test_a_program_agrees_with_itself(recorded, ptxemu):
    outcome = ptxemu("diff", recorded)
    assert outcome.status == 0 and "6 launches: " in outcome.stdout, outcome
    assert "the emulator, standing in for" in outcome.stdout and "not a real card" in outcome.stdout
    for launch in range(HALVE, STAMP):
        assert "1 launch: 1 identical" in ptxemu("diff", "--launch", launch, recorded).stdout


def test_shared_runtime_and_per_thread_streams(record, ptxemu):
    path, done = record(flags=["-cudart", "shared", "--default-stream", "per-thread"])
    assert "recorded 6 launches" in done.stderr and ptxemu("diff", path).status == 0


def test_without_the_emulator_the_recorder_uses_nvidias_runtime(build, build_dir, environment):
    recorder = {"LD_PRELOAD": str(build_dir / "lib" / "ptxemu" / "libptxemu-capture.so"), "LD_DEBUG": "files"}
    done = subprocess.run(
        [build(SOURCE, "-lineinfo")],
        env={**environment, **recorder},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and done.stdout.startswith("cuda")
    assert "libcudart.so.13" in done.stderr and "libptxemu-runtime.so" not in done.stderr


def test_each_version_of_the_format_is_still_read(ptxemu):
    outcome = ptxemu("diff", SAMPLE, SAMPLE.with_name("interfaces-v2.rec"))
    assert (
        outcome.status == 0
        and "6 launches: " in outcome.stdout
        and "6 launches: 6 identical" in outcome.stdout
    )


def test_no_chunk_is_stored_twice(recorded):
    chunks = [bytes(chunk) for chunk in Recording(recorded).of_kind(CHUNK)]
    assert len(chunks) == len(set(chunks))


def test_one_bit_of_a_float_is_located(planted):
    outcome = planted(HALVE, 4 * 70)
    assert outcome.status == 1
    assert "differs: launch 1, halve(float*, float const*)" in outcome.stdout
    assert "element 70 (f32) of a 800-byte buffer (argument 1)" in outcome.stdout
    assert "recorded 35.0000038 (0x420c0001), emulated 35 (0x420c0000): 1 ulp apart" in outcome.stdout
    assert "block (1,0,0) thread (6,0,0)" in outcome.stdout and line_of("halved") in outcome.stdout


def test_a_difference_is_a_finding_at_the_store(planted, tmp_path):
    outcome = planted(HALVE, 4 * 70, options=["--report", "r.json", "--sarif", "r.sarif"])
    assert (outcome.status, outcome.stderr) == (1, "ptxemu: 1 error found\n")
    [finding] = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert (finding["kind"], finding["block"], finding["thread"]) == ("mismatch", [1, 0, 0], [6, 0, 0])
    assert f"{finding['file']}:{finding['line']}\n".endswith(line_of("halved"))
    [result] = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("mismatch", "error")
    assert "element 70" in result["message"]["text"]


@pytest.mark.parametrize(("kind", "status"), [("*", 1), ("mismatch", 0)])
def test_only_a_rule_that_names_it_suppresses_a_difference(planted, tmp_path, kind, status):
    (tmp_path / "rules").write_text(f"version 1\n{kind} kernel=halve\n")
    assert planted(HALVE, 4 * 70, options=["--suppress", "rules"]).status == status


def test_the_recorder_prints_no_control_character(build, ptxemu, build_dir, tmp_path):
    program = shutil.copy(build(SOURCE, "-lineinfo"), tmp_path / "a\033[2Jb")
    record = [build_dir / "bin/ptxemu", "record", "-o", "run.rec"]
    outcome = ptxemu("run", *record, program)
    assert "recorded 6 launches" in outcome.stderr
    outcome = ptxemu("diff", "run.rec")
    assert "a\ufffd[2Jb, recorded on" in outcome.stdout
    assert "\033" not in outcome.stdout


def test_the_tolerance_is_for_floats_alone(planted):
    assert "1 within tolerance" in planted(HALVE, 4 * 70, options=["--ulps", "1"]).stdout
    assert planted(HALVE, 4 * 70, mask=2, options=["--ulps=1"]).status == 1
    outcome = planted(SCRAMBLE, 4 * 7, options=["--ulps", "100"])
    assert outcome.status == 1 and "recorded 19 (0x00000013), emulated 18" in outcome.stdout
    assert line_of("scrambled") in outcome.stdout


def test_a_clock_excuses_any_value(planted):
    outcome = planted(STAMP, 4)
    assert (
        outcome.status == 0 and "order-dependent: launch 6" in outcome.stdout and "a clock" in outcome.stdout
    )


def test_atomics_excuse_another_order_of_tickets_but_no_other_ticket(recorded, planted, ptxemu, tmp_path):
    recording = Recording(recorded)
    recording.swap(QUEUE_UP, 0, 3, 150)
    outcome = ptxemu("diff", "--launch", QUEUE_UP, recording.write(tmp_path / "swapped.rec"))
    assert outcome.status == 0 and "order-dependent" in outcome.stdout and "of atomics" in outcome.stdout
    outcome = planted(QUEUE_UP, 4)
    assert outcome.status == 1 and "the recording has other values" in outcome.stdout


def test_fusion_excuses_nothing(planted):
    assert planted(FUSABLE, 4 * 150).status == 1


def test_pointers_survive_at_a_cards_addresses(recorded, ptxemu, tmp_path):
    recording = Recording(recorded)
    for number, buffer in enumerate(recording.buffers(REVERSE)):
        recording.replace(struct.pack("<Q", buffer.address), struct.pack("<Q", 0x7F3A00000000 + 512 * number))
    outcome = ptxemu("diff", "--launch", REVERSE, recording.write(tmp_path / "moved.rec"))
    assert "1 identical" in outcome.stdout


def test_allocations_that_touch_on_the_card(recorded, ptxemu, tmp_path):
    recording = Recording(recorded)
    nodes = [buffer for buffer in recording.buffers(REVERSE) if not buffer.name][1:]
    for number, node in enumerate(nodes):
        recording.replace(struct.pack("<Q", node.address), struct.pack("<Q", 0x7F3A00000000 + 16 * number))
    outcome = ptxemu("diff", recording.write(tmp_path / "touching.rec"))
    assert len(nodes) == 3 and outcome.status == 0 and "reverse" not in outcome.stdout


def test_a_launch_can_be_debugged(recorded, ptxemu, build_dir):
    script = f"break {line_of('halved')}continue\ndelete\ncontinue\n"
    outcome = ptxemu("debug", build_dir / "bin" / "ptxemu", "diff", "--launch", HALVE, recorded, stdin=script)
    assert line_of("halved").strip() in outcome.stdout and "1 identical" in outcome.stdout, outcome


def test_a_fault_can_be_studied(record, ptxemu):
    path, _ = record("overrun")
    outcome = ptxemu("diff", "--launch", OVERRUN, path)
    assert outcome.status == 1 and "failed with cudaErrorIllegalAddress when recorded" in outcome.stdout
    assert "out-of-bounds write" in outcome.stderr and line_of("overran") in outcome.stderr


def test_a_crash_keeps_the_finished_launches(record, ptxemu):
    path, done = record("abort")
    outcome = ptxemu("diff", path)
    assert done.returncode != 0 and outcome.status == 1
    assert "2 launches: 2 identical" in outcome.stdout and "cut short" in outcome.stdout


def test_what_was_not_compared_fails_the_diff(recorded, ptxemu, tmp_path):
    (tmp_path / "cut.rec").write_bytes(recorded.read_bytes()[:-25])
    assert ptxemu("diff", "--report", "r.json", "cut.rec").status == 1
    messages = [finding["message"] for finding in json.loads((tmp_path / "r.json").read_text())["findings"]]
    assert [message.split(" in ")[0] for message in messages] == [
        "a launch was not compared",
        "the recording 'cut.rec' was cut short",
    ]
    assert ptxemu("diff", "--launch", HALVE, "cut.rec").status == 0


def test_a_torn_record_loses_only_its_launch(recorded, ptxemu, tmp_path):
    (tmp_path / "torn.rec").write_bytes(recorded.read_bytes()[:-25])
    outcome = ptxemu("diff", "torn.rec")
    assert "5 identical, 1 not compared" in outcome.stdout and "cut short" in outcome.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:8] + b"\3" + data[9:], "format version 3"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "fails its checksum"),
        (lambda data: data[:17] + b"\xff" + data[18:], "fails its checksum"),
        (lambda data: data[:20], "cut short before"),
        (lambda data: b"not one at all", "not a ptxemu recording"),
        (lambda data: b"", "empty"),
    ],
)
def test_an_unreadable_recording_is_explained(recorded, ptxemu, tmp_path, change, message):
    (tmp_path / "bad.rec").write_bytes(change(recorded.read_bytes()))
    outcome = ptxemu("diff", "bad.rec")
    assert outcome.status == 2 and "cannot read 'bad.rec'" in outcome.stderr and message in outcome.stderr


def test_records_of_the_wrong_length_are_refused(recorded, ptxemu, tmp_path):
    choices = random.Random(1)
    for _ in range(20):
        recording = Recording(recorded)
        payload = choices.choice(recording.of_kind(choices.choice([LAUNCH, RESULT])))
        del payload[choices.randrange(len(payload)) :]
        outcome = ptxemu("diff", recording.write(tmp_path / "bad.rec"))
        assert outcome.status == 2 and "is malformed" in outcome.stderr


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_record_without_a_gpu_says_so_at_once(ptxemu, tmp_path):
    outcome = ptxemu("record", "-o", "run.rec", "touch", "started")
    assert outcome.status == 2 and "there is no GPU here" in outcome.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        ["record"],
        ["record", "-o"],
        ["record", "true"],
        ["diff"],
        ["diff", "--ulps", "-1", SAMPLE],
        ["diff", "--launch", "7", SAMPLE],
    ],
)
def test_wrong_calls(ptxemu, words):
    outcome = ptxemu(*words)
    assert outcome.status == 2 and outcome.stderr.startswith("ptxemu: error: ")
