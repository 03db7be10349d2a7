"""Causal flash attention in Triton, beside a scalar C twin. Prints a line as the programs of harness.cuh do.

usage: ptxemu run python attention.py SCALE
"""

import ctypes
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import triton
import triton.language as tl
from cuda.bindings import driver
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HEAD, TILE, TOKENS = 64, 64, 256

TWIN = """
#include <math.h>
void attend(int heads, const float *q, const float *k, const float *v, float *out) {
  for (int row = 0; row < heads * TOKENS; row++) {
    int first = row - row % TOKENS, count = row - first + 1;
    float scores[TOKENS], peak = -INFINITY, total = 0, sums[HEAD] = {0};
    for (int j = 0; j < count; j++) {
      float dot = 0;
      for (int d = 0; d < HEAD; d++) dot += q[row * HEAD + d] * k[(first + j) * HEAD + d];
      scores[j] = dot / sqrtf(HEAD);
      peak = scores[j] > peak ? scores[j] : peak;
    }
    for (int j = 0; j < count; j++) {
      float weight = expf(scores[j] - peak);
      total += weight;
      for (int d = 0; d < HEAD; d++) sums[d] += weight * v[(first + j) * HEAD + d];
    }
    for (int d = 0; d < HEAD; d++) out[row * HEAD + d] = sums[d] / total;
  }
}
"""


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    TOKENS: tl.constexpr,
    HEAD: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    first = tl.program_id(1) * TOKENS
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, HEAD)
    queries = tl.load(q + (first + rows[:, None]) * HEAD + columns[None, :])
    peak = tl.full([TILE], -float("inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    sums = tl.zeros([TILE, HEAD], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        others = start + tl.arange(0, TILE)
        places = (first + others[:, None]) * HEAD + columns[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + places))) * HEAD**-0.5
        scores = tl.where(others[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights, fading = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = total * fading + tl.sum(weights, axis=1)
        sums = sums * fading[:, None] + tl.dot(weights.to(tl.float16), tl.load(v + places))
        peak = new_peak
    tl.store(out + (first + rows[:, None]) * HEAD + columns[None, :], sums / total[:, None])


def checked(result: tuple[Any, ...]) -> Any:
    if result[0] != 0:
        sys.exit(f"CUDA error: {result[0]}")
    return result[-1]


def best_seconds(work: Callable[[], object]) -> float:
    clock = time.process_time if "CPU_TIME" in os.environ else time.perf_counter
    best = math.inf
    for _ in range(int(os.environ.get("REPEATS", "3"))):
        start = clock()
        work()
        best = min(best, clock() - start)
    return best


def time_kernel(heads: int, inputs: list[np.ndarray], out: np.ndarray) -> float:
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    constants = {"TOKENS": TOKENS, "HEAD": HEAD, "TILE": TILE}
    signature = dict.fromkeys("qkv", "*fp16") | {"out": "*fp32"} | dict.fromkeys(constants, "constexpr")
    source = ASTSource(attention, signature, constants, {(i,): [["tt.divisibility", 16]] for i in range(4)})
    compiled = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 2})
    module = checked(driver.cuModuleLoadData(compiled.asm["ptx"].encode() + b"\0"))
    kernel = checked(driver.cuModuleGetFunction(module, b"attention"))
    pointers = [int(checked(driver.cuMemAlloc(array.nbytes))) for array in (*inputs, out)]
    for pointer, array in zip(pointers, inputs, strict=False):
        checked(driver.cuMemcpyHtoD(pointer, array, array.nbytes))
    arguments = (*pointers, 0, 0), (ctypes.c_uint64,) * 6  # Triton adds two pointers to scratch memory
    shape = TOKENS // TILE, heads, 1, 32 * compiled.metadata.num_warps, 1, 1, compiled.metadata.shared

    def launch() -> None:
        checked(driver.cuLaunchKernel(kernel, *shape, 0, arguments, 0))
        checked(driver.cuCtxSynchronize())

    seconds = best_seconds(launch)
    checked(driver.cuMemcpyDtoH(out, pointers[-1], out.nbytes))
    return seconds


def time_twin(heads: int, inputs: list[np.ndarray], out: np.ndarray) -> float:
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        flags = ["-O2", "-fno-tree-vectorize", "-shared", "-fPIC", f"-DTOKENS={TOKENS}", f"-DHEAD={HEAD}"]
        subprocess.run(
            ["gcc", *flags, "-xc", "-", "-lm", "-o", library.name], input=TWIN, text=True, check=True
        )
        attend = ctypes.CDLL(library.name).attend
    arrays = [*(array.astype(np.float32) for array in inputs), out]
    return best_seconds(lambda: attend(heads, *(ctypes.c_void_p(array.ctypes.data) for array in arrays)))


def main() -> int:
    heads = math.ceil(8 * float(sys.argv[1]))
    inputs = list(np.random.default_rng(1).standard_normal((3, heads * TOKENS, HEAD)).astype(np.float16))
    found, expected = np.zeros((2, heads * TOKENS, HEAD), np.float32)
    kernel, twin = time_kernel(heads, inputs, found), time_twin(heads, inputs, expected)
    right = np.allclose(found, expected, atol=5e-3)
    print(f"attention {kernel:.7f} {twin:.7f} {kernel / twin:.2f} {'ok' if right else 'WRONG'}")
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
