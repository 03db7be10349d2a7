"""Values, calls and Hopper's asynchronous work. Expected values are worked out from debugger/values.cu."""

import pytest
from debugging import SOURCES, expect_in_order, follow, place

pytest_plugins = ["gdb_sessions"]

FOR_HOPPER = ["-gencode", "arch=compute_90a,code=compute_90a"]


@pytest.fixture(scope="module")
def values(build):
    return build("debugger/values.cu", "-g", "-G", *FOR_HOPPER)


def at(marker):
    return place(marker, "values.cu")


def test_values_read_as_in_the_source(gdb, values):
    follow(
        gdb,
        [values],
        ("tbreak show",),
        ("run",),
        ("print later", "= <unassigned>"),
        ("print span", "{from = <unassigned>, to = <unassigned>}"),
        ("print tile[1][2]", "= <unassigned>"),
        (f"tbreak {at('publish')} if h + halves[threadIdx.x] > 8.5",),
        ("continue", "thread (7,0,0)", "@publish"),
        ("print out[1]", "= 0"),
        ("output h", "1.5"),
        ("print (float)h + (double)b", "= -1"),
        ("print (int)halves[3]", "= 3"),
        ("print e", "= 3"),
        ("print (float)e", "= 3"),
        ("print *eighths@2", "{0.75, 0.75}"),
        ("print $float(eighths[1]) * 2", "= 1.5"),
        ("print pair", "{x = 1.5, y = 0.75}"),
        ("print bytes", "{x = 5, y = 6, z = 7, w = 8}"),
        ("print sums", "= {1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5}"),
        ("print tuning::deep::gains", "{1.5, 2.5}"),
        ("print scratch", "{41, 42, ", ", 72}"),
        ("cuda print halves[threadIdx.x] + tuning::level", "(2,0,0)  43.25"),
        (f"tbreak {at('shown')}",),
        ("continue", "@shown"),
        ("print halves[2]", "= 2.25"),
    )


def test_calls_return_and_jump(gdb, values):
    follow(
        gdb,
        [values],
        (f"break {at('assign')} if threadIdx.x == 1",),
        ("run",),
        ("print only_for_gdb(2, 1.5, 10)", "= 14"),
        ("print widen(span, 3)", "{from = -1, to = 12}"),
        ("print span.length()", "= 7"),
        ("print halve(h)", "= 0.75"),
        ("print load(&span.to)", "= 9"),
        ("print load(0)", "invalid read of 4 bytes"),
        ("tbreak triple",),
        ("continue", "thread (1,0,0)", "triple (value=7)"),
        ("return 5",),
        ("next", "@skipped"),
        ("print later", "= 12"),
        (f"tbreak {at('result')}",),
        (f"jump {at('result')}", "thread (1,0,0)", "@result"),
        ("continue", f"results {7 + 21 + 1000 + 42 + 9} {12 + 42 + 10}"),
    )


def test_a_lineinfo_build_shows_arguments_and_arrays(gdb, build):
    follow(
        gdb,
        [build("debugger/values.cu", "-lineinfo", *FOR_HOPPER)],
        (f"break {at('publish')}",),
        ("run", "show (halves=0x", "scale=2, count=1)", "@publish"),
        ("print out[1]", "= 0"),
        ("print tile", "{{5, 6, 7, 8}, {9, 10, 11, 12}}"),
        ("print scratch[3]", "= 44"),
        ("print tuning::level", "= 41"),
        ("print halves[1]", "= 1.25"),
        ("print *eighths", "= 0.75"),
    )


def test_watching_and_going_back_across_asynchronous_work_and_blocks(gdb, values):
    follow(
        gdb,
        [values, "hopper"],
        (f"tbreak {at('issue')}",),
        ("run",),
        ("watch b[5]",),
        ("continue", "New value = 1", "@wait"),
        ("delete",),
        ("rwatch b[100]",),
        ("continue", "Value = 1"),
        ("delete",),
        ("watch -l out[4]",),
        ("continue", "block (1,0,0) thread (0,0,0)", "New value = 32", "@store"),
        ("delete",),
        (f"tbreak {at('stored')} if blockIdx.x == 2",),
        ("continue", "block (2,0,0)"),
        (f"tbreak {at('multiplied')} if threadIdx.x == 0",),
        ("reverse-continue", "block (2,0,0) thread (0,0,0)", "@multiplied"),
        ("print d0", "= 48"),
        ("reverse-next",),
        ("print d0", "= 0"),
        (f"tbreak {at('issue')} if threadIdx.x == 0",),
        ("reverse-continue", "block (2,0,0) thread (0,0,0)", "@issue"),
        ("print b[0]", "= <unassigned>"),
        ("watch -l out[0]",),
        ("reverse-continue", "block (0,0,0)", "Old value = 16", "New value = 0"),
        ("set var d0 = 1", "Cannot access memory"),
        ("delete",),
        ("reverse-continue", "history"),
        ("cuda thread", "block (0,0,0)"),
        ("print *out@12", "{0 <repeats 12 times>}"),
        ("continue", "sums 16 32 48", "exited normally"),
    )


def test_tensor_memory_is_shown_and_goes_back(gdb):
    follow(
        gdb,
        ["launch", SOURCES / "tensor_memory.ptx", "fill", "--grid", "1", "--block", "32"],
        (f"break {place('stored', 'tensor_memory.ptx')}",),
        ("run", "@stored"),
        ("print tensor_memory[7][3]", "= 7"),
        ("reverse-stepi 2", "@store"),
        ("print tensor_memory[7][3] == 7", "= false"),
        ("continue", "@stored"),
        ("print tensor_memory[31][3]", "= 31"),
        options=["--gpu", "b200"],
    )


def test_the_console_has_the_same_values_and_settings(ptxemu, values):
    commands = [
        "set cuda break_on_launch all",
        "run",
        "print later",
        f"break {at('publish')} if (float)e > 2",
    ]
    commands += ["continue", "print b", "print eighths[0]", "print tuning::level", "info cuda devices"]
    output = ptxemu("debug", values, stdin="\n".join(commands)).stdout
    expect_in_order(output, "show (", "<unassigned>", "@publish", "= -2.5", "= 0.75", "= 41", "* device 0")
