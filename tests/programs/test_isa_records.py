"""Dot products that were recorded on real tensor cores, through the instructions that recorded them.

The records are those of github.com/north-numerical-computing/MATLAB-tensor-core, packed as GPU_TYPE.bin:
a[K], b[K], c as f32, d as f32, and for some types d as f16. TENSOR_CORE_RECORDS names their folder.
"""

import os
import struct
from pathlib import Path

import pytest
from isa_kernels import Kernel, vector
from isa_matrices import BITS, descriptor, wgmma
from isa_tcgen05 import LANES, Block, committed, kernel_of
from isa_tcgen05 import descriptor as tcgen05_descriptor

pytest_plugins = ["isa_kernels"]

DEFAULT_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "tensor-core"
FOLDER = Path(os.environ.get("TENSOR_CORE_RECORDS", DEFAULT_FOLDER))
CARDS = {"V100": "v100", "A100": "a100", "Ada": "rtx4090", "H100": "h100", "B200": "b200"}
TARGETS = {"V100": "sm_70", "A100": "sm_80", "Ada": "sm_89", "H100": "sm_90a", "B200": "sm_90"}
FILES = [("V100", "fp16", 4)]
FILES += [(gpu, kind, 8) for gpu in ("A100", "Ada") for kind in ("fp16", "bf16")]
FILES += [(gpu, kind, 16) for gpu in ("H100", "B200") for kind in ("fp16", "bf16")]
FILES += [(gpu, "tf32", 4) for gpu in ("A100", "Ada", "H100", "B200")]
FILES += [(gpu, kind, 32) for gpu in ("Ada", "H100", "B200") for kind in ("e4m3", "e5m2")]
CODES = {"f32": "f", "f16": "e"}


def read_records(path, kind, k):
    """Each is (a, b, c, d by type), with a and b padded with zeros to 32 bytes."""
    size = k * BITS[kind] // 8
    layout = f"<{size}s{size}sff" + "e" * (kind not in ("bf16", "tf32"))
    return [
        (a.ljust(32, b"\0"), b.ljust(32, b"\0"), c, dict(zip(CODES, d, strict=False)))
        for a, b, c, *d in struct.iter_unpack(layout, path.read_bytes())
    ]


def diagonal(group, sums, side):
    values = [0.0] * side * side
    values[: (side + 1) * len(group) : side + 1] = [c for _, _, c, _ in group]
    return struct.pack(f"<{side * side}{CODES[sums]}", *values)


def halves(group, factor):
    """Eight lines, as the two 8x16-byte blocks that are both registers and wgmma's unswizzled atoms."""
    return [b"".join(record[factor][at : at + 16] for record in group) for at in (0, 16)]


def through_wmma(groups, kind, sums):
    shape = "m16n16k8" if kind == "tf32" else "m16n16k16"
    words, sum_words = 8 if kind == "f16" else 4, BITS[sums] // 4
    a, b, c = vector("x", 0, words), vector("x", 8, words), vector("x", 16, sum_words)
    types = f"{sums}.{sums}" if kind == "f16" else f"f32.{kind}.{kind}.f32"
    body = f""".reg .b32 x<24>;
        wmma.load.a.sync.aligned.row.{shape}.{kind} {a}, [from];
        wmma.load.b.sync.aligned.col.{shape}.{kind} {b}, [from+512];
        wmma.load.c.sync.aligned.row.{shape}.{sums} {c}, [from+1024];
        wmma.mma.sync.aligned.row.col.{shape}.{types} {c}, {a}, {b}, {c};
        wmma.store.d.sync.aligned.row.{shape}.{sums} [to], {c};
        ret;"""
    data = b"".join(
        b"".join(record[0] for record in group).ljust(512, b"\0")
        + b"".join(record[1] for record in group).ljust(512, b"\0")
        + diagonal(group, sums, 16)
        for group in groups
    )
    return Kernel(body, data, 8 + sum_words, sum_words), [17 * n for n in range(8)]


def through_mma(groups, kind, sums):
    words = BITS[sums] // 8
    opcode = f"mma.sync.aligned.m16n8k32.row.col.{sums}.{kind}.{kind}.{sums}"
    body = f"{opcode} {vector('o', 0, words)}, {{i0, i0, i1, i1}}, {{i2, i3}}, {vector('i', 4, words)};"
    places = [9 * n if sums == "f16" else 9 * n // 2 + n % 2 * 32 for n in range(8)]
    data = b""
    for group in groups:
        c = [0.0] * 128
        for place, record in zip(places, group, strict=True):
            c[place] = record[2]
        data += b"".join([*halves(group, 0), *halves(group, 1), struct.pack(f"<128{CODES[sums]}", *c)])
    return Kernel(body, data, 4 + words, words), places


def through_wgmma(groups, kind, sums):
    body = descriptor("w1", 0, 16, 128, 0) + descriptor("w2", 256, 16, 128, 0)
    body += wgmma(f"sync.aligned.m64n8k32.{sums}.{kind}.{kind}", 4, "w1, w2, 0, 1, 1")
    data = b"".join(b"".join([*halves(group, 0), *halves(group, 1), bytes(2048)]) for group in groups)
    return Kernel(body, data, 4, 4, 512, threads=128), [9 * n // 2 + n % 2 * 128 for n in range(8)]


pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason=f"no tensor-core records in {FOLDER}; set TENSOR_CORE_RECORDS"
)


@pytest.mark.parametrize(("gpu", "name", "k"), FILES)
def test_records(launch, gpu, name, k):
    kind = name.replace("fp", "f")
    records = read_records(FOLDER / f"{gpu}_{name}.bin", kind, k)
    assert len(records) == 5000
    groups = [records[n : n + 8] for n in range(0, len(records), 8)]
    for sums in records[0][3]:
        through = through_wmma if k < 32 else through_wgmma if (gpu, sums) == ("H100", "f32") else through_mma
        kernel, places = through(groups, kind, sums)
        [output] = launch([kernel], gpu=CARDS[gpu], target=TARGETS[gpu])
        layout = f"<{kernel.output_bytes * 8 // BITS[sums]}{CODES[sums]}"
        got = [block[place] for block in struct.iter_unpack(layout, output) for place in places]
        wrong = [n for n, record in enumerate(records) if got[n] != record[3][sums]]
        assert not wrong, f"{len(wrong)} of the {sums} results differ"


def through_tcgen05(group, kind, sums):
    """The records are on the diagonal of D."""
    block, code = Block(0, 32, 8192), {"f16": 0, "bf16": 1, "tf32": 2}[kind]
    for factor, start in enumerate((0, 4096)):
        block.put_runs(start, [record[factor] for record in group], 16, 128, 256)
    for n, record in enumerate(group):
        block.put(n, n, struct.pack(f"<{CODES[sums]}", record[2]))
    instruction = (sums == "f32") << 4 | code << 7 | code << 10 | 32 // 8 << 17 | LANES // 16 << 24
    statements = tcgen05_descriptor("w1", 0, 0, 128, 256) + tcgen05_descriptor("w2", 4096, 0, 128, 256)
    statements += f"tcgen05.mma.cta_group::1.kind::{kind.lstrip('b')} [base], w1, w2, {instruction}, 1;"
    return kernel_of([block], committed(statements, 1))


@pytest.mark.parametrize(("name", "k"), [("fp16", 16), ("bf16", 16), ("tf32", 4)])
def test_tcgen05_sums_as_the_b200_does(launch, name, k):
    """Its fp8 records are of mma.sync, which goes through f16."""
    kind = name.replace("fp", "f")
    records = read_records(FOLDER / f"B200_{name}.bin", kind, k)[:1024]
    groups = [records[n : n + 32] for n in range(0, len(records), 32)]
    for sums in records[0][3]:
        outputs = launch(
            [through_tcgen05(group, kind, sums) for group in groups], gpu="b200", target="sm_100a"
        )
        got = [
            struct.unpack_from(f"<{CODES[sums]}", output, 4 * (LANES + 1) * n)[0]
            for output in outputs
            for n in range(32)
        ]
        assert got == [record[3][sums] for record in records]
