"""Every form of tcgen05, on tensor memory that starts as random bits and must change only where it should."""

import operator
from dataclasses import dataclass, replace
from itertools import cycle, product

import pytest
from isa_kernels import Kernel, bytes_of, spellings, vector
from isa_matrices import BITS, make_sparse, multiply, random_matrix, wgmma
from isa_matrices import descriptor as wgmma_descriptor
from isa_narrow import SIX_BITS, bits_of_codes, byte_of, code_of, random_scales, scale_code, scaled
from isa_numbers import clamp, decode, random_element
from isa_tcgen05 import ATOMS_OF_32, LANES, SWIZZLE_MODES, Block, committed, descriptor, kernel_of
from test_isa_narrow import float_extreme

pytest_plugins = ["isa_kernels"]

COUNTS = [1, 2, 4, 8, 16, 32, 64, 128]
SPLIT = 3  # columns between the halves of 16x32bx2, beyond their own
# The words that x1 has, and the lane and column of a thread's word.
SHAPES = {
    "32x32b": (1, lambda t, n: (t, n)),
    "16x32bx2": (1, lambda t, n: (t % 16, n)),
    "16x64b": (1, lambda t, n: (t // 4 + t % 2 * 8, 2 * n + t // 2 % 2)),
    "16x128b": (2, lambda t, n: (t // 4 + n % 2 * 8, n // 2 * 4 + t % 4)),
    "16x256b": (4, lambda t, n: (t // 4 + n // 2 % 2 * 8, n // 4 * 8 + t % 4 * 2 + n % 2)),
}


def check(launch, cases, paths=("best",), gpu="b200", target="sm_100a"):
    """A case is a name, a kernel and its output."""
    for path in paths:
        kernels = [kernel for _, kernel, _ in cases]
        outputs = launch(kernels, gpu=gpu, target=target, path=path, assemble=path == "best")
        assert not [name for (name, _, wanted), got in zip(cases, outputs, strict=True) if got != wanted]


def move_case(shape, count, direction, halves=False, reduction=""):
    each, place = SHAPES[shape]
    words, width, first_lane = each * count, 1 + halves, 16 * (shape != "32x32b" and count > 1)
    split = (words * width + SPLIT) * (shape == "16x32bx2")
    places = {}
    for thread, n in product(range(LANES), range(words)):
        lane, column = place(thread % 32, n)
        places[thread, n] = (
            thread // 32 * 32 + first_lane + lane,
            1 + column * width + split * (thread // 16 % 2),
        )
    columns = (max(column for _, column in places.values()) + width + 31) // 32 * 32
    block = Block(shape, columns, 0)
    address = f"[mine+{(first_lane << 16) + 1}]" + f", {split}" * bool(split)
    opcode = f"tcgen05.{direction}{'.red' * bool(reduction)}.sync.aligned.{shape}.x{count}"
    if direction == "st":
        values = {key: block.rng.getrandbits(32) for key in places}
        statement = f"{opcode}{'.unpack::16b' * halves}.b32 {address}, {vector('i', columns, words)};"
        extra = bytes_of([values[thread, n] for n in range(words) for thread in range(LANES)])
        kernel = kernel_of([block], statement + "tcgen05.wait::st.sync.aligned;", extra)
        for key, (lane, column) in places.items():
            block.cells[lane][column : column + width] = (
                divmod(values[key], 65536)[::-1] if halves else [values[key]]
            )
        return statement, kernel, block.cell_bytes()
    if "f32" in reduction:
        block.cells = [[random_element(block.rng, "f32") for _ in row] for row in block.cells]
    loaded = [
        [block.cells[lane][column] for lane, column in (places[t, n] for t in range(LANES))]
        for n in range(words)
    ]
    for (thread, n), (lane, column) in places.items() if halves else ():
        loaded[n][thread] = loaded[n][thread] % 65536 | block.cells[lane][column + 1] % 65536 << 16
    results = vector("o", columns, words)
    if reduction:
        results += f", o{columns + words}"
        loaded.append([reduced(reduction.split("."), own) for own in zip(*loaded, strict=True)])
    statement = f"{opcode}{'.pack::16b' * halves}.{reduction or 'b32'} {results}, {address};"
    kernel = kernel_of([block], statement, extra_outputs=len(loaded))
    return statement, kernel, block.cell_bytes() + b"".join(map(bytes_of, loaded))


def reduced(words, bits):
    numbers = [decode(words[-1], each) for each in bits]
    return (
        float_extreme(words, numbers) if "f32" in words else (min if "min" in words else max)(numbers) % 2**32
    )


@pytest.mark.parametrize("direction", ["ld", "st"])
def test_moves(launch, direction):
    cases = []
    for shape, (each, _) in SHAPES.items():
        counts = [count for count in COUNTS if count * each <= 128]
        # The rows of the table of forms have these two shapes in common.
        counts = counts[shape == "16x64b" :: 2] if shape in ("32x32b", "16x64b") else counts
        cases += [move_case(shape, count, direction) for count in counts] + [
            move_case(shape, 2, direction, True)
        ]
    check(launch, cases)


def test_loads_that_reduce(launch):
    cases = []
    for shape, pattern in product(["32x32b", "16x32bx2"], ["min|max.u32|s32", "min|max.?abs.?NaN.f32"]):
        reductions = cycle(spellings(pattern))
        cases += [move_case(shape, count, "ld", reduction=next(reductions)) for count in [*COUNTS[1:], 2]]
    check(launch, cases, gpu="b300", target="sm_103a")


# Rows, their bytes, and the lanes that get a row.
COPIES = {
    "128x256b": (128, 32, lambda row: [row]),
    "128x128b": (128, 16, lambda row: [row]),
    "4x256b": (4, 32, lambda row: [32 * row + 31]),
    "64x128b.warpx2::02_13": (64, 16, lambda row: [row, row + 64]),
    "64x128b.warpx2::01_23": (64, 16, lambda row: [row // 32 * 64 + row % 32 + n for n in (0, 32)]),
    "32x128b.warpx4": (32, 16, lambda row: range(row, LANES, 32)),
}


def padded(codes, bits):
    """Each 16 elements take 16 bytes."""
    return b"".join(
        bits_of_codes(codes[n : n + 16], bits).ljust(16, b"\xff") for n in range(0, len(codes), 16)
    )


def copy_case(shape, bits, group, swizzle):
    count, size, lanes_of = COPIES[shape]
    blocks = [Block(f"{shape}{rank}", 32, count * max(swizzle, size) + 1024) for rank in range(group)]
    rows = [[[block.rng.getrandbits(bits) for _ in range(size)] for _ in range(count)] for block in blocks]
    leading, stride = 128, 8 * max(swizzle, size)
    for block, own in zip(blocks, rows, strict=True):
        block.put_runs(0, [padded(row, bits) for row in own], swizzle, leading, stride)
    formats = {8: "", 6: ".b8x16.b6x16_p32", 4: ".b8x16.b4x16_p64"}[bits]
    statement = f"tcgen05.cp.cta_group::{group}.{shape}{formats} [base+{8 + (31 << 16) * (count == 4)}], w1;"
    kernel = kernel_of(
        blocks, committed(descriptor("w1", 0, SWIZZLE_MODES[swizzle], leading, stride) + statement, group)
    )
    for block, own in zip(blocks, rows, strict=True):
        for row, codes in enumerate(own):
            for lane in lanes_of(row):
                block.put(lane, 8, bytes(code << 2 * (bits == 4) for code in codes))
    return statement, kernel, b"".join(block.cell_bytes() for block in blocks)


def shift(block, column):
    for lane in range(LANES):
        if lane % 32 < 31:
            block.cells[lane][column : column + 8] = block.cells[lane + 1][column : column + 8]


def shift_case(group, multicast=None):
    blocks = [Block(rank, 32, 0) for rank in range(group)]
    statement = f"tcgen05.shift.cta_group::{group}.down [base+8];"
    kernel = kernel_of(blocks, committed(statement, group, multicast))
    for block in blocks:
        shift(block, 8)
    return statement, kernel, b"".join(block.cell_bytes() for block in blocks)


def test_copies_and_shifts(launch):
    swizzles = cycle([16, 32, 64, 128, 16])
    ways = [(8, 1), (8, 2), (6, 1), (4, 2)]
    cases = [copy_case(shape, bits, group, next(swizzles)) for shape, (bits, group) in product(COPIES, ways)]
    check(launch, cases + [shift_case(*way) for way in product([1, 2], [False, True])])


TYPE_CODES = {
    "f16": 0,
    "bf16": 1,
    "tf32": 2,
    "u8": 0,
    "s8": 1,
    "e4m3": 0,
    "e5m2": 1,
    "e2m3": 3,
    "e3m2": 4,
    "e2m1": 5,
}
SUM_CODES = {"f16": 0, "f32": 1, "s32": 2}
D, A, METADATA, SCALES_A, SCALES_B, COLUMNS = 0, 32, 44, 48, 56, 64
B_START, IMAGE_BYTES = 16384, 32768


@dataclass
class Product:
    kind: str
    types: str  # of D, A and B
    m: int = 128
    n: int = 16
    words: str = ""  # any more of the opcode
    group: int = 1
    sparse: bool = False
    a_in_cells: bool = False
    swizzle: int = 32
    transposed: bool = False
    scales: str = ""  # their type
    first_scale: int = 0
    long_k: bool = False
    adds: bool = True
    d_shift: int = 0
    negates: str = ""
    disables: bool = False
    saturates: bool = False
    zero_columns: bool = False

    def __post_init__(self):
        self.d_kind, self.a_kind, self.b_kind = self.types.split(".")
        self.is_ws, self.is_packed, self.rows = "ws" in self.words, "mxf4" in self.kind, self.m // self.group
        self.bits = 4 if self.is_packed else BITS.get(self.a_kind, 8)
        self.k = 96 if self.long_k else 256 // self.bits << self.sparse
        self.parts = LANES // self.rows if self.is_ws or (self.group == 2 and not self.sparse) else 1
        self.first_lane = 16 * (self.rows * self.parts == 64)
        self.selector = int(self.sparse and self.bits >= 16)
        self.blocks = [Block(f"{self}{rank}", COLUMNS, IMAGE_BYTES) for rank in range(self.group)]
        self.rng = self.blocks[0].rng

    def places(self, row):
        """The block of a row of the whole product, and its lane for each part of the columns."""
        rank, row = divmod(row, self.rows)
        lane = row // 16 * 32 + row % 16 + 16 if self.first_lane else row
        return [(self.blocks[rank], lane + part * self.rows) for part in range(self.parts)]

    def line_bytes(self, kind, values, in_cells=False):
        if self.is_packed or kind not in (*SIX_BITS, "e2m1"):
            return bits_of_codes([code_of(kind, value) for value in values], self.bits)
        if in_cells:
            return bytes(byte_of(kind, value) for value in values)
        return padded([code_of(kind, value) for value in values], 4 if kind == "e2m1" else 6)

    def put_in_shared(self, register, start, kind, lines):
        """Each block gets an equal share of the lines. Gives the statements that make the descriptor."""
        atom = 32 if self.transposed and self.bits == 32 else 16
        leading, stride = (2048, 8 * self.swizzle) if not self.transposed else (4096, 1024)
        if self.transposed and self.swizzle < 128:
            leading, stride = (2048, 128) if self.swizzle == 16 else (2048, 8 * self.swizzle)
        share = len(lines) // self.group
        for rank, block in enumerate(self.blocks):
            own = lines[rank * share :][:share]
            runs = [
                self.line_bytes(kind, run) for run in (zip(*own, strict=True) if self.transposed else own)
            ]
            if self.long_k:  # the first 32 bytes end one row of the swizzle, and the rest start it
                runs = [run[32:] + bytes(80) + run[:32] for run in runs]
            block.put_runs(start, runs, self.swizzle, leading, stride, self.transposed, atom)
        if self.long_k:
            return descriptor(register, start + 96, 2, 0, stride, 1 << 52) + (
                f"add.u32 t0, at, {start}; bfe.u32 t0, t0, 4, 14;"
                f"mad.wide.u32 {register}, t0, 65536, {register};"
            )
        return descriptor(
            register, start, ATOMS_OF_32 if atom == 32 else SWIZZLE_MODES[self.swizzle], leading, stride
        )

    def put_metadata(self, a):
        """Zeroes half of `a`, and gives what is left. The bits are taken from where mma.sp has them."""
        container = {4: "u4", 8: "u8"}.get(self.bits, self.a_kind)
        kept, data = make_sparse(self.rng, container, a, 0)
        for row in range(self.m):
            quad = data[4 * (row // 16 * 32 + row % 8 * 4) :][:16]
            upper = row // 8 % 2
            for (block, lane), half in product(self.places(row), range(2)):
                if self.bits >= 16:
                    bits = int.from_bytes(quad[4 * half + 2 * upper :][:2], "little")
                    block.put_bits(lane & ~8 | 8 * half, METADATA + self.selector, 16 * upper, 16, bits)
                else:
                    block.put(lane, METADATA + half, quad[8 * half + 4 * upper :][:4])
        return kept

    def put_scales(self, block, column, lanes, scales):
        """A quarter of the lanes has the scales of all lines, 32 to a column."""
        for (line, own), first in product(enumerate(scales), lanes):
            for n, scale in enumerate(own, self.first_scale):
                place = first + line % 32, column + line // 32 + n // 4 * 4, n % 4 * 8
                block.put_bits(*place, 8, scale_code(self.scales, scale))

    def scale(self, a, columns):
        given = [word for word in self.words.split(".") if word.startswith(("scale_vec", "block1", "block3"))]
        word = given[0] if given else "block32"
        count = int(word[-2]) if "vec" in word else (self.k >> self.sparse) // int(word[-2:])
        a_scales, b_scales = (
            random_scales(self.rng, self.scales, lines, count) for lines in (self.m, self.n)
        )
        width = self.n // self.parts
        for rank, block in enumerate(self.blocks):
            self.put_scales(block, SCALES_A, range(0, LANES, 32), a_scales[rank * self.rows :][: self.rows])
            for part in range(self.parts):
                lanes = range(part * self.rows, (part + 1) * self.rows, 32)
                self.put_scales(block, SCALES_B, lanes, b_scales[part * width :][:width])
        return scaled(a, a_scales), scaled(columns, b_scales)

    def put_d(self, d, disabled=0):
        width = self.n // self.parts
        for row, values in enumerate(d):
            for part, (block, lane) in enumerate(self.places(row)):
                if not disabled >> (row // self.rows * LANES + lane) & 1:
                    codes = [code_of(self.d_kind, value) for value in values[part * width :][:width]]
                    block.cells[lane][D : D + width] = codes

    def instruction(self):
        a, b = (1, 1) if self.is_packed else (TYPE_CODES[self.a_kind], TYPE_CODES[self.b_kind])
        bits = self.selector | self.sparse << 2 | self.saturates << 3 | a << 7 | b << 10
        bits |= ("a" in self.negates) << 13 | ("b" in self.negates) << 14
        bits |= (self.transposed and not self.a_in_cells) << 15 | self.transposed << 16
        bits |= self.n >> 3 << 17 | self.m >> 4 << 24 | self.long_k << 31
        if not self.scales:
            return bits | SUM_CODES[self.d_kind] << 4
        return bits | self.first_scale << 4 | self.first_scale << 29 | (self.scales == "ue8m0") << 23

    def case(self):
        shifted = 2 * self.zero_columns
        a, columns, c = (
            random_matrix(self.rng, *shape)
            for shape in (
                (self.a_kind, self.m, self.k),
                (self.b_kind, self.n + shifted, self.k),
                ("f32", self.m, self.n),
            )
        )
        if self.saturates:
            c = [self.rng.choices([2**31 - 9, 9 - 2**31], k=self.n) for _ in c]
        self.put_d(c)
        kept, offset = self.put_metadata(a) if self.sparse else a, self.first_lane << 16
        before = self.put_in_shared("w2", B_START, self.b_kind, columns)
        if self.a_in_cells:
            for row, values in enumerate(kept):
                for block, lane in self.places(row):
                    block.put(lane, A, self.line_bytes(self.a_kind, values, in_cells=True))
        else:
            before += self.put_in_shared("w1", 0, self.a_kind, kept)
        operands = [f"[base+{offset + D}]", f"[base+{offset + A}]" if self.a_in_cells else "w1", "w2"]
        operands += [f"[base+{offset + METADATA}]"] * self.sparse + ["t1"]
        if self.scales:
            a, columns = self.scale(a, columns)
            operands += [f"[base+{SCALES_A}]", f"[base+{SCALES_B}]"]
        disabled = self.rng.getrandbits(LANES * self.group) * self.disables
        for n in range(4 * self.group * self.disables):
            before += f"mov.u32 t{4 + n}, {disabled >> 32 * n & 0xFFFFFFFF};"
        operands += (
            [vector("t", 4, 4 * self.group)] * self.disables
            + ["more"]
            + [str(self.d_shift)] * bool(self.d_shift)
        )
        if self.zero_columns:  # the manual's example for M = 32, whose masks are given lowest bit last
            before += f"mov.b64 w3, {0x01020100 | 0b0011 << 32 | 1 << 39 | 2 << 40 | 3 << 48 | 2 << 56:#x};"
            masks = [(pattern * 3)[: self.n // 4] for pattern in ("1110000", "1100001", "0011100", "0001110")]
            columns = [
                [0] * self.k if bit == "1" else own
                for bit, own in zip("".join(masks), columns[shifted:], strict=True)
            ]
            operands.append("w3")
        words = [
            "tcgen05.mma",
            "ws" * self.is_ws,
            "sp" * self.sparse,
            f"cta_group::{self.group}",
            f"kind::{self.kind}",
        ]
        opcode = ".".join(
            filter(
                None, [*words, "block_scale" * bool(self.scales), self.words.removeprefix("ws").strip(".")]
            )
        )
        before += f"mov.u32 t1, {self.instruction():#x}; setp.eq.u32 more, thread, {int(not self.adds)};"
        kernel = kernel_of(self.blocks, committed(f"{before} {opcode} {', '.join(operands)};", self.group))

        sign = -1 if len(self.negates) == 1 else 1
        c = [
            [value * self.adds / 2**self.d_shift if self.d_shift else value * self.adds for value in row]
            for row in c
        ]
        d = multiply(
            [[sign * value for value in row] for row in a], list(zip(*columns, strict=True)), c, operator.mul
        )
        self.put_d([[clamp("s32", value) for value in row] for row in d] if self.saturates else d, disabled)
        for block in self.blocks * ("ashift" in self.words):
            shift(block, A)
        return str(self), kernel, b"".join(block.cell_bytes() for block in self.blocks)


USES = ["fill", "use", "lastuse", "discard"]


def plain_products():
    yield from (
        Product("f16", "f32.f16.f16", swizzle=width, transposed=turned)
        for width, turned in product([16, 32, 64, 128], [False, True])
    )
    yield Product("f16", "f16.f16.f16", 64, 8, d_shift=2, negates="a")
    yield Product("f16", "f32.bf16.bf16", 256, 32, group=2, disables=True, d_shift=1, negates="ab")
    yield Product("f16", "f32.f16.f16", 128, 32, group=2, a_in_cells=True, adds=False)
    yield Product("f16", "f32.f16.f16", 64, 24, a_in_cells=True, disables=True)
    yield Product("tf32", "f32.tf32.tf32", swizzle=128, transposed=True, negates="b")
    yield Product("i8", "s32.s8.u8", swizzle=128, transposed=True, saturates=True)
    yield Product("f8f6f4", "f16.e2m1.e3m2", swizzle=128, transposed=True)
    yield Product("f8f6f4", "f32.e2m1.e2m3", a_in_cells=True, negates="a")
    yield Product("f8f6f4", "f32.e3m2.e5m2", 128, 16, group=2, sparse=True, swizzle=64)
    for sparse, pair in product(
        [False, True],
        [
            (("f16", "f32.f16.f16"), ("tf32", "f32.tf32.tf32")),
            (("f8f6f4", "f32.e4m3.e2m1"), ("i8", "s32.u8.s8")),
        ],
    ):
        for n, use in enumerate(USES):
            group, shifts = 1 + n // 2, n >= 2
            words = f"{'ashift.' * shifts}collector::a::{use}"
            m = 64 if n == 0 else 128 * group
            yield Product(*pair[n % 2], m, 16 * group, words, group, sparse, a_in_cells=shifts, swizzle=64)


def scaled_products():
    kinds = {
        "mxf8f6f4": ("f32.e2m3.e4m3", ["", "scale_vec::1X", "block32", ""], [0, 1, 2, 3]),
        "mxf4": ("f32.e2m1.e2m1", ["", "scale_vec::2X", "block32", ""], [0, 2, 2, 0]),
        "mxf4nvf4": ("f32.e2m1.e2m1", ["scale_vec::2X", "block32", "scale_vec::4X", "block16"], [2, 0, 0, 0]),
    }
    for (kind, (types, sizes, firsts)), sparse, n in product(kinds.items(), [False, True], range(4)):
        group, scales = 1 + n % 2, "ue4m3" if sizes[n] in ("scale_vec::4X", "block16") else "ue8m0"
        m = 128 if n == 1 and not sparse else 128 * group
        how = {"scales": scales, "first_scale": firsts[n], "a_in_cells": n == 2, "swizzle": 64}
        yield Product(kind, types, m, 16 * group, f"{sizes[n]}.collector::a::{USES[n]}", group, sparse, **how)


def stationary_products():
    kinds = [
        ("f16", "f32.f16.f16"),
        ("tf32", "f32.tf32.tf32"),
        ("f8f6f4", "f16.e4m3.e5m2"),
        ("i8", "s32.s8.s8"),
    ]
    for sparse, (n, kind) in product([False, True], enumerate(kinds)):
        how = {"sparse": sparse, "a_in_cells": n == 3, "zero_columns": n == 0, "swizzle": 64}
        yield Product(*kind, [32, 64, 32, 64][n], 64, f"ws.collector::b{n}::{USES[n]}", **how)


@pytest.mark.parametrize("products", [plain_products, scaled_products, stationary_products])
def test_products(launch, products):
    check(launch, [each.case() for each in products()], paths=("best", "plain"))


def test_products_with_k_of_96(launch):
    ways = [("mxf4", "block32", "ue8m0", first) for first in range(4)] + [
        ("mxf4nvf4", "block16", "ue4m3", first) for first in (0, 2)
    ]
    products = [
        Product(
            kind, "f32.e2m1.e2m1", words=words, swizzle=128, scales=scales, first_scale=first, long_k=True
        )
        for kind, words, scales, first in ways
    ]
    check(launch, [each.case() for each in products], gpu="b300", target="sm_103a")


def test_every_kind_of_operand_is_clean_under_all_checks(launch):
    products = [
        *list(plain_products())[8:17],
        *list(scaled_products())[::5],
        *list(stationary_products())[::3],
    ]
    cases = [each.case() for each in products] + [copy_case("4x256b", 6, 2, 32), shift_case(2)]
    outcome = launch.unchecked(
        [kernel for _, kernel, _ in cases], "b200", "sm_100a", options=["--check", "all"]
    )
    assert outcome.status == 0 and not outcome.findings, outcome.stderr


@pytest.mark.parametrize("field", ["shr.u32 t0, t0, 4;", "shr.u32 t0, t0, 4; and.b32 t0, t0, 0x3FFFF;"])
def test_no_tag_spills_into_a_descriptor(launch, field):
    """A card's shared addresses are small enough to need no mask."""
    masked = "bfe.u32 t0, t0, 4, 14;"
    body = wgmma_descriptor("w1", 0, 16, 128, 256) + wgmma_descriptor("w2", 2048, 16, 128, 256)
    body += wgmma("sync.aligned.m64n8k32.s32.u8.u8", 4, "w1, w2, 0")
    on_hopper = Kernel(body, Block(0, 0, 4096 + 2048).image, 4, 4, 4096, threads=LANES)
    on_blackwell = Product("f16", "f32.f16.f16").case()[1]
    for kernel, gpu, target in (on_hopper, "h100", "sm_90a"), (on_blackwell, "b200", "sm_100a"):
        assert masked in kernel.body
        careless = replace(kernel, body=kernel.body.replace(masked, field))
        wanted, got = launch([kernel, careless], gpu=gpu, target=target)
        assert got == wanted


def test_every_warp_sees_a_phase_that_is_soon_followed_by_the_next(launch):
    """With no barrier between them, as in CuTe's tutorials. On a card the operation takes long enough."""
    block = Block(0, 32, 0)
    once = committed("tcgen05.shift.cta_group::1.down [base+8];", 1)
    rounds = [f"{{ {once.replace('[done], 0;', f'[done], {n % 2};')} }}" for n in range(3)]
    kernel = kernel_of([block], "".join(rounds))
    for _ in rounds:
        shift(block, 8)
    check(launch, [("three shifts", kernel, block.cell_bytes())])


def test_one_block_of_a_pair_cannot_allocate_alone(launch):
    body = """.shared .b32 slot; mov.u32 t0, %cluster_ctarank; setp.ne.u32 more, t0, 0; @more ret;
        tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [slot], 32;"""
    outcome = launch.unchecked([Kernel(body, bytes(256), 1, 1, cluster=2)], "b200", "sm_100a")
    assert outcome.errors[0]["kind"] == "deadlock" and "a warp of each must allocate" in outcome.stderr
