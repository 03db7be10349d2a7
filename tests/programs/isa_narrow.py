"""The formats of 8 bits and fewer as tables of their values, from the OCP Microscaling specification."""

import math

import isa_matrices

SIX_BITS = ("e2m3", "e3m2")


def magnitudes(exponent_bits, fraction_bits, count):
    steps, bias = 1 << fraction_bits, (1 << exponent_bits - 1) - 1
    return [
        (code % steps / steps + (code >= steps)) * 2.0 ** (max(code // steps, 1) - bias)
        for code in range(count)
    ]


# The finite ones, by code; and the sign bit.
MAGNITUDES = {"e2m1": magnitudes(2, 1, 8), "e2m3": magnitudes(2, 3, 32), "e3m2": magnitudes(3, 2, 32)}
MAGNITUDES |= {"e4m3": magnitudes(4, 3, 127), "e5m2": magnitudes(5, 2, 124)}
SIGNS = {"e2m1": 8, "e2m3": 32, "e3m2": 32, "e4m3": 128, "e5m2": 128}
assert [table[-1] for table in MAGNITUDES.values()] == [6, 7.5, 28, 448, 57344]


def code_of(kind, value):
    """Of a value that the format holds exactly."""
    if kind not in MAGNITUDES:
        return isa_matrices.encode(kind, value)
    return MAGNITUDES[kind].index(abs(value)) + SIGNS[kind] * (value < 0)


def byte_of(kind, value):
    """Where each element has a byte to itself."""
    return code_of(kind, value) << 2 * (kind == "e2m1")


def bits_of_codes(codes, bits):
    return sum(code << n * bits for n, code in enumerate(codes)).to_bytes(len(codes) * bits // 8, "little")


def scale_code(kind, value):
    return code_of("e4m3", value) if kind == "ue4m3" else 127 + int(math.log2(value))


def random_scales(rng, kind, lines, count):
    return [rng.choices([0.5, 1, 2] + [1.5] * (kind == "ue4m3"), k=count) for _ in range(lines)]


def scaled(lines, scales):
    return [
        [value * own[k * len(own) // len(line)] for k, value in enumerate(line)]
        for line, own in zip(lines, scales, strict=True)
    ]
