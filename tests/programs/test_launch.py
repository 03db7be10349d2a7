"""`ptxemu launch`: one kernel with no host program, held to NumPy."""

import io
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from debugging import expect_in_order

SOURCES = Path(__file__).resolve().parent / "launch"
SAXPY = "saxpy(int, float, float const*, float*)"
NUMPY_TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
# As Triton writes them: untyped, with a required block, and a pointer at the end that is not used.
TRITON_LIKE = """.version 8.0
.target sm_80
.address_size 64
.visible .entry put(.param .u64 .ptr .global .align 1 out, .param .b32 a, .param .b16 b,
                    .param .u64 .ptr .global scratch)
.reqntid 64
{
  .reg .b32 %a, %n; .reg .b16 %b; .reg .b64 %p;
  ld.param.b64 %p, [out]; ld.param.b32 %a, [a]; ld.param.b16 %b, [b]; mov.u32 %n, %ntid.x;
  st.global.b32 [%p], %a; st.global.b16 [%p+4], %b; st.global.b32 [%p+8], %n;
}
"""


def line_of(marker, file="kernels.cu"):
    lines = (SOURCES / file).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith("// @" + marker))


@pytest.fixture(scope="module")
def ptx(build):
    return build("launch/kernels.cu", "-ptx", "-lineinfo", "-arch=sm_90", suffix=".ptx")


@pytest.fixture
def launch(ptxemu, ptx):
    """launch("KERNEL WORDS...", ...) has one thread, unless the words say otherwise."""

    def call(words, *more, file=ptx, **how):
        return ptxemu("launch", "--grid", 1, "--block", 1, file, *words.split(), *more, **how)

    return call


def printed(outcome):
    assert (outcome.status, outcome.stderr) == (0, "")
    return np.loadtxt(io.StringIO(outcome.stdout), ndmin=1).tolist()


def refused(outcome, *parts):
    assert outcome.status == 2 and not outcome.stdout, outcome.stderr
    expect_in_order(outcome.stderr, *parts)


@pytest.fixture
def saved(launch, tmp_path):
    """The buffer that a word describes, after a trip to the device."""

    def call(word):
        outcome = launch("keep", word, "--save", "saved.npy")
        assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "", "")
        return np.load(tmp_path / "saved.npy")

    return call


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


# Files and names


@pytest.mark.parametrize("form", ["-fatbin", "-cubin", "-c"])
def test_built_files(launch, build, form):
    file = build("launch/generic.cu", form, "-lineinfo", "-arch=sm_90", "-DUSED", suffix=f".{form[1:]}")
    assert printed(launch("scale --block 3 1,2,3", file=file)) == [3, 6, 9]


def test_source_is_compiled_with_the_instance_that_is_named(launch):
    file = SOURCES / "generic.cu"
    assert printed(launch("scale<real,5> --block 2 0.1,2", file=file)) == [0.5, 10]
    refused(launch("scael<int> 1,2", file=file), "scael", "there is no kernel 'scael<int>'")
    refused(launch("scale 1,2", file=file), "no kernel 'scale'", "as in 'scale<float>'")


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (["tell"], 1),
        (["tell", "f32:1,"], 2),
        (["tell(const double *, int *)", "null"], 3),
        (["_Z4tellPKfPi", "null"], 2),
        (["inner::tell"], 4),
        (["nested"], 5),
        (["hidden"], 6),
        (["put<int, 7>"], 7),
        (["put<int,8u>"], 8),
    ],
)
def test_names(launch, words, value):
    assert printed(launch("", *words, "zeros:1")) == [value]


def test_names_that_do_not_tell(launch):
    refused(launch("put zeros:1"), "'put' fits 2 kernels", "put<int, 7u>(int*)    _Z3put", "put<int, 8u>")
    refused(launch("tell null zeros:1"), "fits 2 kernels", "tell(float const*, int*)", "tell(double const*")
    refused(launch("tell 1 2 3"), "no kernel 'tell' takes these", "tell(int*)", "takes 1 argument, not 3")
    refused(launch("axpy"), "there is no kernel 'axpy'", SAXPY, "plain(.u32, .f32, .f64, .u64, .u64)")
    refused(launch(""), "no kernel is named", SAXPY)


def test_files_that_cannot_be_used(launch, tmp_path):
    (tmp_path / "bad.ptx").write_text(".version 8.0\n.target sm_80\n.address_size 64\n.entry k( {}\n")
    refused(launch("k", file="bad.ptx"), "bad.ptx:4:")
    refused(launch("k", file="none.ptx"), "cannot read none.ptx")
    refused(launch("greet 1 --gpu t4"), "sm_90")


# Arguments


def test_scalars_take_their_types_from_the_name(launch):
    outcome = launch("scalars true -128 65535 0xfffffffe00000001 0.1 0.1 1 zeros:8")
    assert printed(outcome) == [1, -128, 65535, 2**32 - 2, 1, float(np.float16(0.1)), 0.10009765625, 1]


def test_scalars_take_their_types_from_the_ptx(launch):
    outcome = launch("plain -7 0.1 0.1 -9000000000 f64:zeros:4")
    assert printed(outcome) == [-7, float(np.float32(0.1)), 0.1, -9e9]


def test_untyped_parameters_and_a_required_block(ptxemu, tmp_path):
    (tmp_path / "k.ptx").write_text(TRITON_LIKE)
    words = ["launch", "k.ptx", "put", "--grid=1", "u32:zeros:3"]
    assert printed(ptxemu(*words, "1.0", "bf16:1", "null")) == [0x3F800000, 0x3F80, 64]
    assert printed(ptxemu(*words, "-1", "0xe", "0")) == [0xFFFFFFFF, 14, 64]
    refused(ptxemu(*words, "1", "0.5", "null"), "argument 3", "put a type in front")


def test_structs_are_laid_out_as_in_c(launch):
    outer = "[ i8:1 [ i16:2 i8:3 ] i8:4 f64:2.5 i32:0,2 f64:zeros:7 --print f32:6 ]"
    outcome = launch(f"members {outer} [ 3 0 0 4 ]")
    assert printed(outcome) == [1, 2, 3, 4, 5, 6, 7]
    assert outcome.stdout.startswith("# argument 1.6: f64, 7\n")


def test_vectors_count_as_one_element(launch):
    assert printed(launch("lengths --block 3 range:3 zeros:3")) == [1, 5, 9]


def test_bytes_may_be_anything_that_is_spelled_out(launch):
    assert printed(launch("first_byte i32:258, zeros:1")) == [2]


def test_variables(launch):
    outcome = launch(
        "weigh --block 3 --variable weights f32:4,5,6 zeros:3 --expect 4,5,6"
        " --variable totals::calls i32:empty:1 --print"
    )
    assert printed(outcome) == [13]
    refused(launch("weigh zeros:1 --variable weights f32:zeros:5"), "has 16 bytes", "has 20")
    refused(launch("weigh zeros:1 --variable nope i32:1"), "no __device__ or __constant__ variable 'nope'")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("saxpy 1 2 null", "the kernel takes 4 arguments, not 3"),
        ("saxpy 1.5 2 null null", "argument 1 (1.5): i32 cannot hold it"),
        ("saxpy 2147483648 2 null null", "i32 cannot hold it"),
        ("saxpy 1 1e39 null null", "f32 cannot hold it"),
        ("saxpy 1 i32:2 null null", "it is i32, but the parameter is float"),
        ("saxpy zeros:4 2 null null", "it is a buffer, but the parameter is int"),
        ("saxpy null 2 null null", "it is a pointer, but the parameter is int"),
        ("saxpy [ i32:1 ] 2 null null", "argument 1: it is a struct, but the parameter is int"),
        ("saxpy 1 2 3 null", "it is a number, but the parameter is float const*"),
        ("saxpy 1 2 f64:zeros:4 null", "it is a buffer of f64, but the parameter is float const*"),
        ("saxpy 1 --print 2 null null", "follow a buffer"),
        ("saxpy 1 2 null zeros:4 --expect 1,2,3", "its shape is 3, and the buffer's is 4"),
        ("saxpy 1 2 null zeros:2x3 --expect zeros:3x2", "its shape is 3x2, and the buffer's is 2x3"),
        ("saxpy 1 2 null none.npy", "it cannot be read: No such file"),
        ("saxpy 1 2 null ones:4", "it is not a number, a list, a buffer such as"),
        ("plain f32:1 2 3 4 null", "it is f32, but the parameter is .u32"),
        ("members [ i8:1 ] [ 1 2 3 4 ]", "its members take 1 bytes, but Outer has 40"),
        ("members [ 1 ] [ 1 2 3 4 ]", "argument 1.1 (1): a member needs a type"),
        ("members 1 2", "a struct: give its members"),
        ("keep zeros:4", "the type of its elements is not known"),
        ("keep f32:zeros:4x", "'4x' is not a shape"),
        ("keep f32:zeros:99999999999x99999999999", "it is too large"),
        ("keep f32:zeros:4,step=1", "takes nothing, not 'step=1'"),
        ("keep f32:fill:4", "it needs a value"),
        ("keep u8:range:257", "element 256 is 256, which u8 cannot hold"),
        ("keep i32:range:3,step=0.5", "element 1 is 0.5"),
        ("keep i32:1,2.5", "element 1 is 2.5"),
        ("keep f32:random:4,low=1", "low (1) must be less than high (1)"),
        ("keep u8:random:4,high=257", "u8 cannot hold the values from 0 to 256"),
        ("keep u8:random:4,seed=-1", "the seed must be a whole number"),
    ],
)
def test_a_wrong_argument_shows_the_signature(launch, words, message):
    refused(launch(words), message, f"\n  the kernel is {words.split()[0]}(")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("keep [ null", "a '[' without a ']'"),
        ("keep ]", "a ']' without a '['"),
        ("keep " + "[ " * 40, "nested more than 32 deep"),
        ("keep --print null", "--print must follow the buffer"),
        ("keep u8:1, --save a --save b", "--save is given twice"),
        ("keep u8:1, --save --print", "--save needs a value"),
        ("keep null --grid 0", "--grid takes X, X,Y or X,Y,Z"),
        ("keep null --rtol -1", "--rtol takes a number that is not negative"),
        ("keep null --variable x", "--variable x needs a buffer"),
        ("keep null --frob", "unknown option '--frob'"),
        ("keep null --check speed", "unknown check 'speed'"),
        ("keep u8:empty:100000000000", "no room for its 100000000000 bytes"),
    ],
)
def test_wrong_calls(launch, words, message):
    refused(launch(words), message)


def test_the_shape_is_needed(ptxemu, ptx):
    refused(ptxemu("launch", ptx, "keep", "null", "--block", 1), "--grid X[,Y,Z] is missing")
    refused(ptxemu("launch", ptx, "keep", "null", "--grid", 1), "--block X[,Y,Z] is missing")
    refused(ptxemu("launch"), "no file")


# Generated buffers


def test_generators(saved):
    assert_same(saved("f64:zeros:300x100"), np.zeros((300, 100)))
    assert_same(saved("i16:fill:5,value=-3"), np.full(5, -3, np.int16))
    assert_same(saved("f32:range:2x3,start=-1,step=0.25"), np.arange(-1, 0.5, 0.25, np.float32).reshape(2, 3))
    assert_same(saved("u64:18446744073709551615,0x10"), np.array([2**64 - 1, 16], np.uint64))
    assert_same(saved("f16:inf,-0,65504"), np.array([np.inf, -0.0, 65504], np.float16))
    assert_same(saved("e4m3:448,0.3,-17"), np.array([448, 0.3125, -16], np.float32))
    assert_same(saved("i8:zeros:0"), np.zeros(0, np.int8))


def test_random_is_splitmix64(saved):
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert saved("f64:random:3,seed=1234567").tolist() == [(bits >> 11) / 2**53 for bits in published]


def test_random_keeps_to_its_range(saved, launch):
    assert set(saved("i8:random:999,low=-2,high=2")) == {-2, -1, 0, 1}
    assert set(saved("u32:random:9999")) == set(range(100))
    halves = saved("f16:random:99999")
    assert halves.min() >= 0 and halves.max() < 1 and abs(halves.mean(dtype=float) - 0.5) < 0.01
    first, second = printed(launch("saxpy 0 0 random:4 --print random:4 --print"))
    assert first != second


# .npy and raw files


def write_npy(path, array, version=None):
    with open(path, "wb") as file:
        np.lib.format.write_array(file, array, version)


@pytest.mark.parametrize("code", NUMPY_TYPES)
def test_npy_in_any_order_and_version(saved, tmp_path, code):
    bits = np.random.default_rng(1).integers(0, 2 if code == "?" else 256, 24 * np.dtype(code).itemsize)
    array = bits.astype(np.uint8).view(code).reshape(2, 3, 4)
    swapped = array.byteswap().view(array.dtype.newbyteorder())
    for form, major in [
        (array, 1),
        (swapped, 2),
        (np.asfortranarray(array), 3),
        (np.asfortranarray(swapped), 1),
    ]:
        write_npy(tmp_path / "in.npy", form, (major, 0))
        assert_same(saved("in.npy"), array)


def test_npy_of_unusual_shapes_and_types(saved, tmp_path):
    pairs = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    for array, expected in [
        (np.array(2.5), np.array(2.5)),
        (np.zeros((3, 0), np.int32), np.zeros((3, 0), np.int32)),
        (np.asfortranarray(pairs.view(np.complex64)[..., 0].astype(">c8")), pairs),
        (np.array([0x3F80, 0xC000], np.uint16).view("V2"), np.array([1, -2], np.float32)),
    ]:
        write_npy(tmp_path / "in.npy", array)
        assert_same(saved("in.npy"), expected)


def test_npy_is_converted_only_when_asked(launch, saved, tmp_path):
    values = np.random.default_rng(2).normal(size=999)
    np.save(tmp_path / "in.npy", values)
    refused(launch("saxpy 0 0 in.npy null"), "a buffer of f64", "f32:in.npy converts it")
    assert_same(saved("f32:in.npy"), values.astype(np.float32))
    assert_same(saved("f16:in.npy"), values.astype(np.float16))
    refused(launch("keep i32:in.npy"), "which i32 cannot hold")


def npy_bytes(array, saver=np.save):
    stream = io.BytesIO()
    saver(stream, array)
    return stream.getvalue()


GOOD = npy_bytes(np.zeros((2, 3), np.float32))
DAMAGED = {
    "it is empty": b"",
    "does not begin as a .npy file": b"1.0, 2.0, 3.0, 4.0\n",
    "a zip archive": npy_bytes(np.zeros(2), np.savez),
    "format version 4.0": GOOD[:6] + b"\4" + GOOD[7:],
    "cut short in its header": GOOD[:50],
    "cut short: its shape takes 24 bytes, and 23 follow": GOOD[:-1],
    "too long for one array": GOOD + GOOD,
    "its elements are records": npy_bytes(np.zeros(2, "f4,i4")),
    "its elements are strings": npy_bytes(np.array(["a"])),
    "pickled Python objects": npy_bytes(np.array([None])),
    "a type that no kernel takes ('<f16')": GOOD.replace(b"'<f4', ", b"'<f16',"),
    "should be a whole number": GOOD.replace(b"(2, 3)", b"(2,-3)"),
    "more than 64 axes or 2^48 elements": GOOD.replace(b"(2, 3), }" + b" " * 20, b"(2," + b"9" * 24 + b")}"),
    "unknown key 'shapo'": GOOD.replace(b"shape", b"shapo"),
    "lacks 'fortran_order'": GOOD.replace(b"'fortran_order': False,", b" " * 23),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_bad_npy_is_refused_with_its_cause(launch, tmp_path, cause):
    (tmp_path / "in.npy").write_bytes(DAMAGED[cause])
    refused(launch("keep in.npy"), "argument 1 (in.npy)", cause)


def test_raw_files(launch, tmp_path):
    values = np.arange(5, dtype=np.float32)
    values.tofile(tmp_path / "a, b: c.bin")
    outcome = launch("saxpy --block 5 5 2", "a, b: c.bin", "a, b: c.bin", "--save", "a, b: c.bin")
    assert outcome.status == 0, outcome.stderr
    assert_same(np.fromfile(tmp_path / "a, b: c.bin", np.float32), 3 * values)
    refused(launch("keep", "f64:a, b: c.bin"), "20 bytes are not a whole number of f64")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.csv", "1.5,2,3\n4,5,-6e2\n"),
        ("in.CSV", '\ufeffx,y,"z in m"\r\n"1.5", 2,3,\r\n,,,\r\n4,5,-600'),
        ("in.csv", "sep=;\nResults;;\n\nx;y;z\n1.5;2;3\n4;5;-600\n"),
        ("in.tsv", "first x\ty\tz\n1.5\t2\t3\n4\t5\t-600\n"),
        ("in.txt", "# argument 1: f32, 2x3\n 1.5   2 3 # a note\n4\t5 -600\n"),
        ("text:in.dat", "1.5 2 3\n4 5 -600\n"),
    ],
)
def test_text_files(saved, tmp_path, name, text):
    (tmp_path / name.removeprefix("text:")).write_bytes(text.encode())
    assert_same(saved(f"f32:{name}"), np.array([[1.5, 2, 3], [4, 5, -600]], np.float32))


@pytest.mark.parametrize(
    ("word", "text", "cause"),
    [
        ("f32:in.csv", "1,2\n3\n", "line 2 has 1 number, but line 1 has 2"),
        ("f32:in.csv", "1,,2\n", "line 1, column 2 is empty"),
        ("f32:in.tsv", "1\t2\n\t3\n", "line 2, column 1 is empty"),
        ("f32:in.csv", "1,5;2,5\n", "write fractions with a point"),
        ("f32:in.csv", "x\n1,5\n2,5\n", "line 1 has 1 heading, but line 2 has 2 numbers"),
        ("f32:in.csv", ",x\n0,1.5\n", "looks like an index"),
        ("f32:in.csv", "1.5x\n2\n", "'1.5x' is not a number"),
        ("f32:in.csv", "\u22121.5\n2\n", "line 1, column 1"),
        ("f32:in.csv", "N/A\n2\n", "'N/A' is not a number"),
        ("f32:in.csv", "1\n#DIV/0!\n", "line 2: '#DIV/0!' is not a number"),
        ("f32:in.csv", "x,y\n", "it has no numbers"),
        ("i8:in.txt", "1\n300\n", "line 2, column 1: i8 cannot hold 300"),
        ("f32:in.dat", "1.5 2.5\n", "write text:in.dat"),
    ],
)
def test_text_that_could_be_misread_is_refused(launch, tmp_path, word, text, cause):
    (tmp_path / word.split(":")[1]).write_bytes(text.encode())
    refused(launch("keep", word), cause)


def test_saving_text_spares_other_text(launch, tmp_path):
    (tmp_path / "notes.txt").write_text("1. buy milk\n")
    refused(launch("keep f32:1,2 --save notes.txt"), "would overwrite 'notes.txt'")


def test_text_as_bytes(saved, tmp_path):
    (tmp_path / "words.txt").write_text("to be")
    (tmp_path / "digits.txt").write_text("1 2")
    assert saved("u8:words.txt").tobytes() == b"to be"
    assert saved("u8:raw:digits.txt").tobytes() == b"1 2"
    assert saved("u8:digits.txt").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t"), ("a.txt", " "), ("text:a", " ")]
)
def test_saved_text_reads_back(launch, saved, tmp_path, name, delimiter):
    assert launch("keep f32:nan,inf --save", name).status == 0
    assert launch("keep f32:random:4x3 --save", name).status == 0
    values = saved("f32:random:4x3")
    assert_same(np.loadtxt(tmp_path / name.removeprefix("text:"), np.float32, delimiter=delimiter), values)
    assert_same(saved(f"f32:{name}"), values)
    assert launch("keep f32:random:4x3 --expect", name).status == 0
    assert launch("keep u8:72,105 --save raw:b.txt").status == 0 and (tmp_path / "b.txt").read_text() == "Hi"


# Results


def test_half_precision(launch, tmp_path):
    a, b = np.random.default_rng(3).normal(size=(2, 64)).astype(np.float32)

    def to_bf16(values):
        bits = values.view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)

    np.save(tmp_path / "a.npy", a.astype(np.float16))
    np.save(tmp_path / "b.npy", b)
    assert launch("halves --block 64 a.npy bf16:b.npy zeros:64 --save sum.npy").status == 0
    assert_same(np.load(tmp_path / "sum.npy"), to_bf16(a.astype(np.float16) + to_bf16(b)))


def test_what_changed_is_shown_briefly(launch):
    outcome = launch("saxpy --grid 4 --block 256 1000 0.5 range:1000 zeros:10x100")
    ends = "0 0.5 1 1.5 2 2.5 3 3.5 ... 496 496.5 497 497.5 498 498.5 499 499.5"
    assert outcome.stdout == f"# argument 4: f32, 10x100\n{ends}\n"


@pytest.mark.parametrize("code", ["f2", "f4", "f8"])
def test_printed_floats_read_back(launch, tmp_path, code):
    values = np.frombuffer(np.random.default_rng(4).bytes(600 * int(code[1])), code).reshape(20, 30)
    np.save(tmp_path / "in.npy", values)
    np.testing.assert_array_equal(np.array(printed(launch("keep in.npy --print"))).astype(code), values)


def test_expectations(launch, tmp_path):
    np.save(tmp_path / "y.npy", np.array([[0.1, 0.2], [0.303, 0.4]]))
    words = "saxpy --block 4 4 0.1 1,2,3,4 zeros:2x2 --expect y.npy"
    outcome = launch(words)
    assert outcome.status == 1
    expect_in_order(
        outcome.stderr, "argument 4 differs from y.npy in 1 of 4", "[1,0] is 0.3, not 0.303", "0.003"
    )
    options = ["--atol 0.002", "--atol 0.004", "--rtol 0.009", "--rtol 0.01", "--atol 0.002 --rtol 0.005"]
    assert [launch(f"{words} {option}").status for option in options] == [1, 0, 1, 0, 0]


def test_each_buffer_that_differs_is_a_finding(launch, tmp_path):
    outcome = launch("saxpy --block 2 2 1 1,2 --expect 1,3 0,0 --expect 1,3 --report r.json")
    findings = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert outcome.status == 1
    assert [(finding["kind"], finding["message"].split(" differs")[0]) for finding in findings] == [
        ("mismatch", "argument 3"),
        ("mismatch", "argument 4"),
    ]
    assert all("saxpy" in finding["kernel"] and finding["line"] for finding in findings)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("f32:nan,inf,0 --expect nan,inf,-0", 0),
        ("f32:nan, --expect 1 --atol 1e30", 1),
        ("f32:1, --expect nan --atol 1e30", 1),
        ("f32:1, --expect inf --rtol 1", 1),
        ("u64:18446744073709551615, --expect 18446744073709551614", 1),
        ("i32:1, --expect f32:1.25", 1),
    ],
)
def test_expectations_at_the_edges(launch, words, status):
    assert launch(f"keep {words}").status == status


def test_an_output_is_replaced_only_by_a_complete_one(launch, ptxemu, ptx, build_dir, tmp_path):
    (tmp_path / "old.npy").write_bytes(npy_bytes(np.zeros(1)))
    (tmp_path / "old.npy").chmod(0o640)
    (tmp_path / "link.npy").symlink_to("old.npy")
    assert launch("saxpy --block 2 2 1 zeros:1 zeros:1 --save link.npy").status == 1
    words = ["launch", ptx, "keep", "--grid=1", "--block=1", "u8:zeros:9000000", "--save", "link.npy"]
    full = ptxemu("-c", 'ulimit -f 8000 && exec "$@"', "sh", build_dir / "bin/ptxemu", *words, command="sh")
    assert full.status == 1 and "cannot write 'link.npy': File too large" in full.stderr
    assert sorted(os.listdir(tmp_path)) == ["link.npy", "old.npy"] and (
        tmp_path / "old.npy"
    ).read_bytes() == npy_bytes(np.zeros(1))

    assert launch("keep u8:1,2 --save link.npy").status == 0
    assert (tmp_path / "link.npy").is_symlink() and np.load(tmp_path / "old.npy").tolist() == [1, 2]
    assert (tmp_path / "old.npy").stat().st_mode & 0o777 == 0o640


def test_outputs_spare_other_files(launch, ptx, tmp_path):
    file = shutil.copy(ptx, tmp_path / "k.ptx")
    np.save(tmp_path / "x.npy", np.zeros(1, np.float32))
    for words in [
        "keep x.npy --save k.ptx",
        "keep x.npy --report k.ptx",
        "keep f64:x.npy --report x.npy",
        "keep f32:1, --save x.npy --expect x.npy",
        "saxpy 0 0 x.npy zeros:1 --save x.npy",
        "saxpy 0 0 x.npy --save y.npy x.npy --save y.npy",
    ]:
        refused(launch(words, file=file), "would overwrite")
    refused(launch("greet 1 --variable weights x.npy --save no/folder.npy"), "cannot write 'no/folder.npy'")
    assert launch("keep u8:72,105 --save /dev/stdout").stdout == "Hi"


# The launch, and the options of `run`


def test_a_finding_names_the_argument(launch, tmp_path):
    outcome = launch("saxpy --grid 4 --block 256 1001 2 zeros:1001 range:1000 --report r.json")
    assert outcome.status == 1 and not outcome.stdout
    assert "0 bytes past the end of the 4000-byte buffer 'range:1000' (argument 4)\n" in outcome.stderr
    (finding,) = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert (finding["kind"], finding["line"], finding["thread"]) == (
        "out-of-bounds",
        line_of("saxpy"),
        [232, 0, 0],
    )
    assert finding["buffer"]["argument"] == 4


def test_shared_memory_clusters_and_grid_barriers(launch):
    assert printed(launch("reverse --block 4 --shared 100K range:4 25596")) == [3, 2, 1, 0]
    assert "dynamic shared array" in launch("reverse --block 4 --shared 15 range:4 0").stderr
    assert printed(launch("ranks --grid 6 --cluster 3 zeros:6")) == [0, 1, 2, 0, 1, 2]
    assert printed(launch("rotate --grid 4 --cooperative range:4")) == [1, 2, 3, 0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--block 2048", "2048"),
        ("--shared 100K --gpu t4 --allow-newer-ptx", "102400 bytes of dynamic shared memory"),
        ("--grid 3 --cluster 2", "the grid must be a multiple"),
        ("--grid 100000 --cooperative", "cooperative"),
    ],
)
def test_a_launch_that_the_card_refuses(launch, words, message):
    outcome = launch(f"greet 1 {words}")
    assert outcome.status == 1 and not outcome.stdout
    expect_in_order(outcome.stderr, "error: ", message)


def test_checks(launch):
    assert launch("greet 7 --check all").stdout == "hello 7\n"
    assert launch("--check memory,sync racy --block 64 zeros:1").status == 0
    expect_in_order(launch("racy --block 64 zeros:1").stderr, "error: ", "race")
    expect_in_order(launch("saxpy 1 1 empty:1 zeros:1", env={"PTXEMU_CHECK": "init"}).stderr, "uninitiali")
    assert launch("saxpy 1 1 zeros:1 zeros:1 --check all").status == 0
    assert "deadlock" in launch("spin zeros:1").stderr


def test_the_other_options_of_run(launch, tmp_path):
    outcome = launch("saxpy --block 32 32 1 range:32 zeros:32 --profile --html p.html")
    assert outcome.status == 0 and f"{line_of('saxpy')}" in outcome.stderr and SAXPY in outcome.stderr
    assert "saxpy" in (tmp_path / "p.html").read_text()
    outcome = launch("saxpy --block 3 3 1 1,2 zeros:3 --keep-going --sarif s.sarif")
    assert (outcome.status, outcome.stdout) == (1, "# argument 4: f32, 3\n1 2 0\n")
    assert len(json.loads((tmp_path / "s.sarif").read_text())["runs"][0]["results"]) == 1


def test_under_the_debuggers(ptxemu):
    words = ["launch", SOURCES / "generic.cu", "scale<int>", "--grid", 1, "--block", 4, "range:4"]
    commands = [f"break generic.cu:{line_of('store', 'generic.cu')} if threadIdx.x == 2", "continue"]
    commands += ["print value", "continue"]
    console = ptxemu("debug", "--gpu", "a100", *words, stdin="\n".join(commands))
    gdb = ptxemu("gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), *words)
    for outcome in console, gdb:
        assert outcome.status == 0 and "nvcc" not in outcome.stderr, outcome.stderr
        expect_in_order(outcome.stdout, re.compile(r"= 6\n"), "0 3 6 9\n")
