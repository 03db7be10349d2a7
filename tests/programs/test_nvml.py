"""NVML and nvidia-smi; and the note for a run that only looked at the card."""

import json
import re

import pytest
from conftest import CARD_UNUSED

PRELUDE = """from ctypes import *
import os, uuid
nvml, runtime, driver = CDLL("libnvidia-ml.so.1"), CDLL("libcudart.so.13"), CDLL("libcuda.so.1")
card, other, number, text = c_void_p(), c_void_p(), c_uint(), create_string_buffer(96)
assert nvml.nvmlDeviceGetCount_v2(byref(number)) == 1, "uninitialised"
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(card)) == 0
"""
PROGRAMS = {
    "same card as CUDA's": """
assert nvml.nvmlDeviceGetCount_v2(byref(number)) == 0 and number.value == 2, "CUDA_VISIBLE_DEVICES hides none"
assert runtime.cudaDeviceGetPCIBusId(text, 96, 0) == 0
assert nvml.nvmlDeviceGetHandleByPciBusId_v2(text, byref(other)) == 0 and other.value == card.value
assert driver.cuDeviceGetUuid(text, 0) == 0
name = f"GPU-{uuid.UUID(bytes=text.raw[:16])}".encode()
assert nvml.nvmlDeviceGetUUID(card, text, 96) == 0 and text.value == name
for spelling in name, name[4:]:
    assert nvml.nvmlDeviceGetHandleByUUID(spelling, byref(other)) == 0 and other.value == card.value
""",
    "memory as CUDA's": """
memory, free, total = (c_uint64 * 3)(), c_size_t(), c_size_t()
assert runtime.cudaMalloc(byref(other), 1 << 20) == runtime.cudaMemGetInfo(byref(free), byref(total)) == 0
assert nvml.nvmlDeviceGetMemoryInfo(card, memory) == 0
assert list(memory) == [total.value, free.value, 1 << 20]
""",
    "refusals": """
assert nvml.nvmlDeviceGetTemperature(card, 0, byref(number)) == 3
assert nvml.nvmlDeviceGetName(card, text, 5) == 7
assert nvml.nvmlDeviceGetName(c_void_p(8), text, 96) == nvml.nvmlDeviceGetName(card, None, 96) == 2
assert nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(other)) == 2
assert nvml.nvmlDeviceGetHandleByUUID(b"GPU-0", byref(other)) == 6
assert [nvml.nvmlShutdown(), nvml.nvmlShutdown()] == [0, 1]
""",
    "fork afterwards": """
assert nvml.nvmlDeviceGetMemoryInfo(card, text) == 0
if not os.fork():
    os._exit(driver.cuInit(0))
assert os.wait()[1] == 0
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_nvml(run, name):
    program = PRELUDE + PROGRAMS[name]
    outcome = run("python3", "-c", program, options=["--devices=2"], env={"CUDA_VISIBLE_DEVICES": "1"})
    assert (outcome.status, outcome.findings) == (0, []), outcome.stderr


@pytest.mark.parametrize(
    ("words", "status", "pattern"),
    [
        ("", 0, r".*Driver Version: 580\.\S+ +CUDA Version: 13\.0 .* 1  Tesla T4 .*"),
        ("-L", 0, r"(GPU [01]: Tesla T4 \(UUID: GPU-[-0-9a-f]{36}\)\n){2}"),
        ("-q -i 1", 0, r".*Attached GPUs +: 2\nGPU 00000000:02:00.0\n +Product Name +: Tesla T4\n.*"),
        ("--query-gpu=compute_cap --format=csv,noheader", 0, r"7\.5\n7\.5\n"),
        (
            "--query-gpu=index,gpu_name,memory.total,power.draw --format=csv --id=0000:02:00.0",
            0,
            r"index, name, memory.total \[MiB\], power.draw \[W\]\n1, Tesla T4, 1[45]\d{3} MiB, \[N/A\]\n",
        ),
        ("-i 0 --query-gpu=memory.used,count --format=csv,noheader,nounits", 0, r"0, 2\n"),
        ("--query-gpu=colour --format=csv", 2, ""),
        ("--query-gpu=name --format=xml", 2, ""),
        ("topo -m", 2, ""),
        ("-i 2", 6, "No devices were found\n"),
    ],
)
def test_nvidia_smi(run, words, status, pattern):
    outcome = run("nvidia-smi", *words.split(), options=["--gpu=t4", "--devices=2"])
    assert outcome.status == status and re.fullmatch(pattern, outcome.stdout, re.DOTALL), outcome.stdout


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("call", "is_unused"),
    [("cudaGetDeviceCount(byref(c_int()))", True), ("cudaMalloc(byref(c_void_p()), 4)", False)],
)
def test_a_run_says_if_it_never_used_the_card(run, build_dir, tmp_path, nested, call, is_unused):
    inner = [build_dir / "bin" / "ptxemu", "run"] if nested else []
    outcome = run(*inner, "python3", "-c", f"from ctypes import *; CDLL('libcudart.so.13').{call}")
    assert (outcome.status, outcome.stderr) == (0, CARD_UNUSED * (1 + nested) * is_unused)
    assert json.loads((tmp_path / "report.json").read_text()).get("card_unused", False) == is_unused
