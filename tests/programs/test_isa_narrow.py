"""Blackwell's instructions on registers: narrow formats, mixed precision and scaled products."""

import math
import operator
import random
from bisect import bisect_right
from dataclasses import replace
from fractions import Fraction
from itertools import cycle, product

import pytest
from isa_kernels import Kernel, bytes_of, spellings, vector, words_of
from isa_matrices import (
    a_fragment,
    b_fragment,
    c_fragment,
    in_registers,
    make_sparse,
    multiply,
    random_matrix,
)
from isa_narrow import MAGNITUDES, SIGNS, bits_of_codes, byte_of, code_of, random_scales, scale_code, scaled
from isa_numbers import decode, encode, extreme, fused, is_nan, is_negative, random_element, same_element
from test_isa_matrices import BIT_PATTERNS, PATHS, on_fragments, scrambled

pytest_plugins = ["isa_kernels"]

THREADS = 128
WIDTHS = {"f32": 32, "f16": 16, "bf16": 16, "e2m1": 4}  # the rest have a byte


def random_source(rng, kind):
    if kind not in ("f32", "f16", "bf16"):
        return rng.randrange(2 * SIGNS.get(kind, 128))
    on_a_tie = rng.choice([1, -1]) * rng.randrange(64) * 2.0 ** rng.randint(-7, 2)
    return rng.choice([random_element(rng, kind), encode(kind, on_a_tie)])


def value_of(kind, bits):
    if kind == "ue8m0":
        return math.nan if bits == 255 else 2.0 ** (bits - 127)
    if kind == "s2f6":
        return decode("s8", bits) / 64
    if kind in MAGNITUDES:
        return math.copysign(MAGNITUDES[kind][bits % SIGNS[kind]], -(bits // SIGNS[kind]) or 1)
    return decode(kind, bits)


def to_narrow(kind, value, words, chance):
    """`chance`, from 0 to 1, is what stochastic rounding adds to the part that is cut off."""
    table = MAGNITUDES[kind]
    if is_nan(value):
        return SIGNS[kind] - 1
    if "relu" in words and is_negative(value):
        return 0
    code = bisect_right(table, abs(value)) - 1
    if code + 1 < len(table):
        part = (Fraction(abs(value)) - Fraction(table[code])) / Fraction(table[code + 1] - table[code])
        code += part + chance >= 1 if "rs" in words else part > 0.5 or (part == 0.5 and code % 2)
    return code + SIGNS[kind] * is_negative(value)


def to_scale(value, words):
    if is_nan(value):
        return 255
    below = [code for code in range(255) if 2.0 ** (code - 127) <= abs(value)]
    code = below[-1] + ("rp" in words and 2.0 ** (below[-1] - 127) < abs(value)) if below else 0
    return min(255 if math.isinf(value) else code, 255 - ("satfinite" in words))


def converted(to, value, words, chance=0, scale=1):
    if to in MAGNITUDES:
        return to_narrow(to, value, words, chance)
    if to == "ue8m0":
        return to_scale(value, words)
    if to == "s2f6":
        units = 127 if is_nan(value / scale) else round(max(min(value / scale * 64, 127), -128))
        return max(units, 0 if "relu" in words else -128) % 256
    if "relu" in words and not is_nan(value * scale) and is_negative(value):
        return 0
    if "rs" in words and math.isfinite(value):
        lower = encode(to, value, ["rz"])
        last_place = abs(decode(to, lower | 1) - decode(to, lower & ~1))
        part = (abs(Fraction(value)) - abs(Fraction(decode(to, lower)))) / Fraction(last_place)
        return encode(to, decode(to, lower + (part + chance >= 1)), words)
    return encode(to, value * scale, words)


def chances(to, count, bits):
    """For each element, lowest first."""
    if count == 2:
        width = 13 if to == "f16" else 16
        return [Fraction((bits >> at) % 2**width, 2**width) for at in (0, 16)]
    parts = bits.to_bytes(4, "little")
    halves = [parts[0::2], parts[1::2]] if to == "e2m1" else [parts[:2], parts[2:]]
    digits = [f"{int.from_bytes(half, 'little'):016b}" for half in halves]
    return [Fraction(int(order, 2), 2**16) for half in digits for order in (half, half[::-1])]


def conversion(opcode):
    """A kernel, and a test of its result for each thread."""
    rng = random.Random(opcode)
    *words, result, source = opcode.split(".")
    to, start, count = result[:-2], source.removesuffix("x2"), int(result[-1])
    to_bits, start_bits = WIDTHS.get(to, 8), WIDTHS.get(start, 8)
    threads = [[random_source(rng, start) for _ in range(count)] for _ in range(THREADS)]
    extras = [
        rng.getrandbits(32) if "rs" in words else rng.getrandbits(16) & 0x0707 ^ 0x7C7C for _ in threads
    ]
    if start == "f32":
        sources = threads
        operands = "{i3, i2, i1, i0}" if count == 4 else "i1, i0"
    else:
        sources = [[low | high << start_bits] for low, high in threads]
        operands = {4: "tiny", 8: "half", 16: "i0"}[start_bits]
    last, has_scale = f"i{len(sources[0])}", "scaled::n2::ue8m0" in words
    operands += f", {last}" * ("rs" in words) + ", scales" * has_scale
    bits = count * to_bits
    body = f""".reg .b8 tiny; .reg .b16 half, scales; .reg .b{bits} d;
        cvt.u8.u32 tiny, i0; cvt.u16.u32 half, i0; cvt.u16.u32 scales, {last};
        {opcode} d, {operands}; cvt.u32.u{bits} o0, d;"""

    def is_right(got, elements, extra):
        for n, element in enumerate(elements):
            chance = chances(to, count, extra)[n] if "rs" in words else 0
            scale = value_of("ue8m0", extra >> 8 * n & 255) if has_scale else 1
            wanted = converted(to, value_of(start, element), words, chance, scale)
            if (got >> n * to_bits) % 2**to_bits != wanted:
                return False
        return True

    data = bytes_of([word for column in (*zip(*sources, strict=True), extras) for word in column])
    kernel = Kernel(body, data, len(sources[0]) + 1, 1, threads=THREADS)
    return kernel, lambda output: all(map(is_right, words_of(output), threads, extras))


def mixed_arithmetic(opcode):
    rng = random.Random(opcode)
    words = opcode.split(".")
    kind = words[-1]
    threads = [[random_element(rng, each) for each in (kind, kind, "f32")] for _ in range(THREADS)]

    def is_right(got, bits):
        a, b, c = map(decode, (kind, kind, "f32"), bits)
        exact = fused(a, b if words[0] == "fma" else 1, -c if words[0] == "sub" else c, words)
        return same_element("f32", got, encode("f32", exact, words))

    body = f""".reg .b16 a, b; cvt.u16.u32 a, i0; cvt.u16.u32 b, i1;
        {opcode} o0, a, {"b, " * (words[0] == "fma")}i2;"""
    data = bytes_of([word for column in zip(*threads, strict=True) for word in column])
    return Kernel(body, data, 3, 1, threads=THREADS), lambda out: all(map(is_right, words_of(out), threads))


def float_extreme(words, numbers):
    """The bits that a reduction with an opcode's words gives."""
    if "NaN" in words and any(map(is_nan, numbers)):
        return encode("f32", math.nan)
    return encode(
        "f32", extreme(min if "min" in words else max, *(map(abs, numbers) if "abs" in words else numbers))
    )


def reduction(opcode):
    """Over groups of 1, 3, 4 and 24 lanes."""
    rng = random.Random(opcode)
    bits = [random_element(rng, "f32") for _ in range(THREADS)]
    ends = [(0, 1), (1, 4), (4, 8), (8, 32)]
    groups = [(first + a, first + b) for first in range(0, THREADS, 32) for a, b in ends for _ in range(a, b)]
    masks = [(1 << b - a) - 1 << a % 32 for a, b in groups]
    wanted = [
        float_extreme(opcode.split("."), [decode("f32", each) for each in bits[a:b]]) for a, b in groups
    ]
    kernel = Kernel(f"{opcode} o0, i0, i1;", bytes_of(bits + masks), 2, 1, threads=THREADS)
    return kernel, lambda output: words_of(output) == wanted


NARROW = "e2m1x2|e2m3x2|e3m2x2"
FAMILIES = {
    "conversions": (
        conversion,
        f"cvt.rn.satfinite.?relu.{NARROW}.f32",
        f"cvt.rn.?relu.f16x2.{NARROW}",
        "cvt.rz|rp.?satfinite.ue8m0x2.f32|bf16x2",
        "cvt.rn.bf16x2.ue8m0x2",
        "cvt.rs.?relu.?satfinite.f16x2|bf16x2.f32",
        "cvt.rs.?relu.satfinite.e4m3x4|e5m2x4|e2m3x4|e3m2x4|e2m1x4.f32",
    ),
    "newer than ptxas 13.0": (
        conversion,
        f"cvt.rn.satfinite.?relu.{NARROW}.f16x2|bf16x2",
        "cvt.rn.satfinite.?relu.e4m3x2|e5m2x2.bf16x2",
        "cvt.rn.satfinite.?relu.?scaled::n2::ue8m0.s2f6x2.f32|bf16x2",
        "cvt.rn.?satfinite.?relu.?scaled::n2::ue8m0.bf16x2.s2f6x2",
    ),
    "mixed precision": (
        mixed_arithmetic,
        "add|sub.?rn|rz|rm|rp.?sat.f32.f16|bf16",
        "fma.rn|rz|rm|rp.?sat.f32.f16|bf16",
    ),
    "reductions": (reduction, "redux.sync.min|max.?abs.?NaN.f32"),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_family(launch, name):
    make, *patterns = FAMILIES[name]
    cases = {opcode: make(opcode) for opcode in spellings(*patterns)}
    kernels = [kernel for kernel, _ in cases.values()]
    outputs = launch(kernels, gpu="b200", target="sm_100a", assemble="ptxas" not in name)
    assert not [opcode for opcode, output in zip(cases, outputs, strict=True) if not cases[opcode][1](output)]
    assert launch(kernels, gpu="b200", target="sm_100a", path="plain") == outputs


def kind_case(kind, a_kind, b_kind, sums="f32", scale_words="", sparse=False):
    rng = random.Random(f"{kind}{a_kind}{b_kind}{scale_words}")
    packed = "mxf4" in kind
    k = 32 << packed << sparse
    container, code = ("u4", code_of) if packed else ("u8", byte_of)
    a, b, c = (random_matrix(rng, "f32", *shape) for shape in ((16, k), (k, 8), (16, 8)))
    kept, metadata = make_sparse(rng, container, a, 0) if sparse else (a, b"")
    fragments = [
        a_fragment(container, [[code(a_kind, value) for value in row] for row in kept]),
        b_fragment(container, [[code(b_kind, value) for value in row] for row in b]),
        c_fragment(sums, c),
    ]
    first = sum(map(len, fragments)) // 128
    rest, extras, types = f", i{first}, 0" * sparse, metadata, f"{sums}.{a_kind}.{b_kind}.{sums}"
    if scale_words:
        *size, scale_kind = scale_words.split(".")
        count = int(size[0][-2]) if size else 1 + packed
        byte, a_thread, b_thread = rng.randrange(0, 4, count), rng.randrange(2), rng.randrange(4)
        a_scales, b_scales = (random_scales(rng, scale_kind, lines, count) for lines in (16, 8))
        a_lanes = [row % 8 * 4 + 2 * a_thread + row // 8 for row in range(16)]
        for scales, lanes in (a_scales, a_lanes), (b_scales, range(b_thread, 32, 4)):
            data = bytearray(rng.randbytes(128))
            for own, lane in zip(scales, lanes, strict=True):
                data[4 * lane + byte : 4 * lane + byte + count] = [
                    scale_code(scale_kind, each) for each in own
                ]
            extras += data
        rest += (
            f", {{i{first + sparse}}}, {{{byte}, {a_thread}}}, i{first + sparse + 1}, {{{byte}, {b_thread}}}"
        )
        a, b = scaled(a, a_scales), list(zip(*scaled(list(zip(*b, strict=True)), b_scales), strict=True))
        types = ".".join(["block_scale", *size, types, scale_kind])
    expected = c_fragment(sums, multiply(a, b, c, operator.mul))
    opcode = f"mma{'.sp::ordered_metadata' * sparse}.sync.aligned.m16n8k{k}.row.col.kind::{kind}.{types}"
    return on_fragments(opcode, [*fragments, extras], len(expected) // 128, rest), expected


def kind_cases():
    kinds, sizes = list(MAGNITUDES), cycle(["ue8m0", "scale_vec::1X.ue8m0", "scale_vec::1X.ue8m0"])
    pairs = list(zip(kinds, kinds[1:] + kinds[:1], strict=True))
    cases = []
    for sparse in False, True:
        for pair in *pairs, ("e4m3", "e3m2"), ("e5m2", "e2m3"), ("e2m1", "e5m2"):
            cases += [kind_case("f8f6f4", *pair, sums, sparse=sparse) for sums in ("f32", "f16")]
            cases.append(kind_case("mxf8f6f4", *pair, scale_words=next(sizes), sparse=sparse))
        for each in spellings(
            "mxf4.?scale_vec::2X.ue8m0",
            "mxf4nvf4.scale_vec::2X|scale_vec::4X.ue8m0",
            "mxf4nvf4.scale_vec::4X.ue4m3",
        ):
            kind, _, scale_words = each.partition(".")
            cases.append(kind_case(kind, "e2m1", "e2m1", scale_words=scale_words, sparse=sparse))
    return cases


def check(launch, cases, assemble=True, gpu="rtx5090", target="sm_120a"):
    for path in PATHS:
        outputs = launch(
            [kernel for kernel, _ in cases],
            gpu=gpu,
            target=target,
            path=path,
            assemble=assemble and path == "best",
        )
        assert not [
            kernel.body for (kernel, wanted), got in zip(cases, outputs, strict=True) if got != wanted
        ]


def is_newer_than_ptxas(case):
    return "4X.f32.e2m1.e2m1.f32.ue8m0" in case[0].body


def test_products_with_a_kind(launch):
    cases = kind_cases()
    check(launch, [case for case in cases if not is_newer_than_ptxas(case)])
    check(launch, list(filter(is_newer_than_ptxas, cases)), assemble=False)


def test_products_of_bytes_with_a_kind_on_a_b200(launch):
    ways = ("f32", False), ("f16", False), ("f32", True)
    cases = [kind_case("f8f6f4", "e4m3", "e5m2", sums, sparse=sparse) for sums, sparse in ways]
    check(launch, cases, gpu="b200", target="sm_100a")


def test_vector_and_plain_arithmetic_agree(launch):
    rng = random.Random(0)
    # Also: the largest significands, with scales near 1; and scales at both ends of their range.
    patterns = [
        *BIT_PATTERNS,
        (0, 0x7E7E7E7E),
        (0x01010101, 0x3E3E3E3E),
        (0x8F8F8F8F, 0x70707070),
        (0x01FE01FE, 0),
    ]
    kernels = [
        replace(kernel, data=b"".join(scrambled(kernel, rng, *bits).data for bits in patterns))
        for kernel, _ in kind_cases()
    ]
    best, portable, plain = (launch(kernels, gpu="rtx5090", target="sm_120a", path=path) for path in PATHS)
    assert not [
        k.body for k, *outputs in zip(kernels, best, portable, plain, strict=True) if len(set(outputs)) > 1
    ]


def test_scales_that_cancel_beyond_the_range_of_f32(launch):
    opcode = "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0"
    fragments = [bytes_of([word] * 32 * count) for word, count in ((0x48484848, 4), (0x01010101, 2), (0, 4))]
    kernel = on_fragments(opcode, fragments, 4, ", 254, {0, 0}, 0, {0, 0}")
    check(launch, [(kernel, bytes_of([encode("f32", 32 * 4 * 2.0**-9)] * 128))], assemble=False)


def test_matrices_of_bytes(launch):
    rng = random.Random(0)
    places = rng.sample(range(32), 32)
    addresses, address = bytes_of([16 * place for place in places]), "add.u32 t0, at, i0;"

    def in_memory(rows, bits):
        """The padding is all ones."""
        return b"".join(bits_of_codes(rows[places.index(n)], bits).ljust(16, b"\xff") for n in range(32))

    def registers(count, element):
        quads = [divmod(lane, 4) for lane in range(32)]
        return in_registers(
            "u8", [[element(n, *quad, i) for n, i in product(range(count), range(4))] for quad in quads]
        )

    cases = []
    for bits, ending in (8, "b8"), (6, "b8x16.b6x16_p32"), (4, "b8x16.b4x16_p64"):
        rows = [[rng.getrandbits(bits) for _ in range(16)] for _ in range(32)]
        shapes = [
            (
                f"m16n16.x{count}.trans",
                2 * count,
                lambda n, quad, t, i, r=rows: r[n // 2 * 16 + 4 * t + i][n % 2 * 8 + quad],
            )
            for count in (1, 2)
        ]
        shapes += [
            (f"m8n16.x{count}", count, lambda n, quad, t, i, r=rows: r[8 * n + quad][4 * t + i])
            for count in (1, 2, 4)
            if bits < 8
        ]
        for shape, count, element in shapes:
            body = f"{address} ldmatrix.sync.aligned.{shape}.shared.{ending} {vector('o', 0, count)}, [t0];"
            cases.append(
                (Kernel(body, in_memory(rows, bits) + addresses, 1, count, 512), registers(count, element))
            )
    for count in 1, 2, 4:
        rows = [[rng.getrandbits(8) * (n < 8 * count) for _ in range(16)] for n in range(32)]
        data = registers(count, lambda n, quad, t, i, r=rows: r[8 * n + 2 * t + i % 2][i // 2 * 8 + quad])
        body = (
            f"{address} stmatrix.sync.aligned.m16n8.x{count}.trans.shared.b8 [t0], {vector('i', 1, count)};"
        )
        cases.append(
            (
                Kernel(body, bytes(512) + addresses + data, 1 + count, 0, 512, returns_image=True),
                in_memory(rows, 8),
            )
        )
    check(launch, cases, gpu="b200", target="sm_100a")
