"""Our declarations of the runtime's ABI, held against the toolkit's headers and library."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
from toolkits import toolkit

ROOT = Path(__file__).resolve().parents[2]
OURS = "".join(f'#include "runtime/abi/{name}.h"\n' for name in ("graph", "texture", "device_properties"))
THEIRS = "#include <cuda_runtime_api.h>\n#include <cuda_profiler_api.h>\n"
NEW_IN_13 = {
    "cudaDevP2PAttrOnlyPartialNativeAtomicSupported",
    "cudaLaunchAttributeNvlinkUtilCentricScheduling",
    "cudaLogLevelError",
    "cudaMemAllocationTypeManaged",
}
ONLY_A_PREFIX = {"struct cudaPointerAttributes", "struct cudaResourceDesc", "struct cudaResourceViewDesc"}
# CUDA 12's header gives this name to a later revision.
RENAMED_IN_12 = {"cudaStreamGetCaptureInfo"}

pytestmark = pytest.mark.parametrize("major", [12, 13])


def compile_c(major, source, *flags):
    headers = toolkit(major).find("include/cuda_runtime_api.h").parent
    command = ["cc", "-w", f"-DCUDART_ABI={major}", "-I", ROOT, "-I", headers, "-x", "c", "-", *flags]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def expressions(major):
    """The value of each constant, and the size and offset of each type and member, that we declare."""
    declared = compile_c(major, OURS, "-E", "-P")
    declared = declared[declared.index("typedef enum cudaError") :]
    for body in re.findall(r"enum \w* ?\{(.*?)\}", declared, re.DOTALL):
        yield from (name for name in re.findall(r"(\w+) =", body) if major == 13 or name not in NEW_IN_13)
    declared = re.sub(r"\[[^;]*\]", "", declared)
    declared = re.sub(r"union \{\s*struct \{.*?\} (res|op);", r"\1;", declared, flags=re.DOTALL)
    declared = re.sub(r"union \{(.*?)\};", r"\1", declared, flags=re.DOTALL)
    for name, body in re.findall(r"((?:struct|union) \w+) \{(.*?)\}", declared, re.DOTALL):
        if name not in ONLY_A_PREFIX:
            yield f"sizeof({name})"
        for member in re.findall(r"(\w+)[,;]", body):
            member += ".event" if re.search("(matic|Completion)Event", member) else ""
            yield f"offsetof({name}, {member})"
            if member != "res":
                yield f"sizeof((({name} *)0)->{member})"


def test_every_size_offset_and_constant(major, tmp_path):
    def values(headers, adapt=lambda expression: expression):
        lines = "".join(f'printf("{each} %ld\\n", (long)({adapt(each)}));\n' for each in expressions(major))
        source = f"#include <stddef.h>\n#include <stdio.h>\n{headers}int main(void) {{\n{lines}}}"
        compile_c(major, source, "-o", tmp_path / "probe")
        return subprocess.run([tmp_path / "probe"], capture_output=True, text=True, check=True).stdout.split(
            "\n"
        )

    ours = values(OURS, lambda expression: expression.replace("Event.event", "Event"))
    assert len(ours) > 500
    assert ours == values(THEIRS)


def test_every_prototype(major):
    """The toolkit's own macros give the names that end in _v2."""
    rows = compile_c(
        major,
        "#define CHECKED(symbol, name, flags, ...) DIRECT(cudaError_t, symbol, __VA_ARGS__)\n"
        "#define DIRECT(result, symbol, function, ...) symbol | result | __VA_ARGS__;\n"
        '#define ABSENT(...)\n#include "runtime/abi/calls.def"',
        "-E",
        "-P",
    )
    checks = [
        f"_Static_assert(__builtin_types_compatible_p(typeof({name}), {result}({types or 'void'})));"
        for name, result, types in re.findall(r"(\w+) \| (.*?) \| ?(.*?);", " ".join(rows.split()))
        if not re.search(r"^__|_pt(sz|ds)$", name) and (major == 13 or name not in RENAMED_IN_12)
    ]
    assert len(checks) > 100
    compile_c(major, THEIRS + "\n".join(checks), "-fsyntax-only")


def exports(library):
    listing = subprocess.run(
        ["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True
    )
    return set(re.findall(r" T (\S+)", listing.stdout))


def test_same_exports_with_the_same_versions(major, build_dir):
    name = f"libcudart.so.{major}"
    assert exports(build_dir / "lib" / "ptxemu" / name) == exports(toolkit(major).find(f"lib*/{name}"))
    core = exports(build_dir / "lib" / "ptxemu" / "libptxemu-runtime.so")
    assert {name for name in core if "nvJitLink" not in name and not name.startswith("ptxemu_")} == {
        "__gmon_start__",
        "InitializeInjectionNvtxExtension",
        "nvrtcCreateProgram",
        "nvrtcCompileProgram",
    }


def test_error_names_and_phrases(major):
    library = ctypes.CDLL(str(toolkit(major).find(f"lib*/libcudart.so.{major}")))
    library.cudaGetErrorName.restype = library.cudaGetErrorString.restype = ctypes.c_char_p
    table = (ROOT / "runtime" / "abi" / "errors.def").read_text()
    rows = re.findall(r'ERROR_CODE\((\w+), (\d+), "(.*)"\)', table)
    assert len(rows) > 40
    for name, value, phrase in rows:
        assert library.cudaGetErrorName(int(value)).decode() == name
        assert library.cudaGetErrorString(int(value)).decode() == phrase
