"""For `ptxemu doctor`: what this interpreter has, and what a script needs of it. The script is only parsed.

The arguments are those that the interpreter would get. Each line of output is a level and a remark.
"""

from __future__ import annotations

import ast
import ctypes.util
import importlib.util
import os
import runpy
import shutil
import sys
from collections.abc import Iterator
from typing import Any

OK, WARNING, ERROR = range(3)

# By module: the name to show, and the libraries of NVIDIA's that it compiles kernels with.
SUPPORTED = {
    "numba": ("Numba", ["nvvm", "nvJitLink"]),
    "cupy": ("CuPy", ["nvrtc"]),
    "pycuda": ("PyCUDA", []),
    "cuda": ("cuda-python", []),
    "triton": ("Triton", []),
    "torch": ("PyTorch", []),
    "jax": ("JAX", []),
    "warp": ("Warp", []),
    "taichi": ("Taichi", []),
    "tinygrad": ("tinygrad", ["nvrtc"]),
    "pynvml": ("nvidia-ml-py", []),
}
LIMITED = {"tensorflow": "TensorFlow needs closed libraries, which cannot run"}

# By module: a variable that chooses where it computes, and the words in it that allow the card.
BACKEND_VARIABLES = {
    "numba": ("NUMBA_ENABLE_CUDASIM", ("0",)),
    "triton": ("TRITON_INTERPRET", ("0",)),
    "jax": ("JAX_PLATFORMS", ("cuda", "gpu")),
    "taichi": ("TI_ARCH", ("cuda",)),
    "tinygrad": ("DEV", ("cuda",)),
}


def remark(level: int, text: str) -> None:
    print(level, text.replace("\n", " "))


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def can_load(library: str) -> bool:
    """As the packages would look for it."""
    try:
        pathfinder = importlib.import_module("cuda.pathfinder")
    except ImportError:
        return ctypes.util.find_library(library) is not None
    try:
        pathfinder.load_nvidia_dynamic_lib(library)
    except (OSError, RuntimeError):
        return False
    return True


def torch_version() -> dict[str, Any]:
    """What torch.version holds. Importing PyTorch would take seconds."""
    spec = importlib.util.find_spec("torch")
    assert spec and spec.origin
    return runpy.run_path(os.path.join(os.path.dirname(spec.origin), "version.py"))


def problems_of(module: str) -> Iterator[str]:
    """Each has its remedy after a tab."""
    name, libraries = SUPPORTED[module]
    for library in libraries:
        if not can_load(library):
            remedy = f"pip install 'cuda-toolkit[{library.lower()}]'"
            yield f"{name} cannot find NVIDIA's {library} library\t{remedy}"
    variable, allowed = BACKEND_VARIABLES.get(module, ("", ()))
    value = os.environ.get(variable, "").lower()
    if value and not any(word in value for word in allowed):
        yield f"{name} would not use the card\tunset {variable}"
    if module == "pycuda" and not shutil.which("nvcc"):
        yield "PyCUDA compiles with nvcc, which is not on PATH"
    if module == "jax" and not any(is_installed(f"jax_cuda{major}_plugin") for major in (12, 13)):
        yield "JAX has no CUDA plugin, and would compute on the CPU\tpip install 'jax[cuda13]'"
    if module == "torch" and not torch_version().get("cuda"):
        yield "this PyTorch is built without CUDA\tinstall the default wheel from PyPI"


def remark_on_torch() -> None:
    sys.dont_write_bytecode = True  # in our own folder
    from ptxemu_hooks.torch.mismatch import TESTED_RELEASES

    release = ".".join(torch_version()["__version__"].split(".")[:2])
    if release not in TESTED_RELEASES.split():
        remark(WARNING, f"PyTorch {release} is not among the tested releases, {TESTED_RELEASES}")
    remark(OK, "PyTorch's own operators will run on the CPU, and other kernels on the emulated card")


def examine_package(module: str, if_broken: int) -> None:
    name, _ = SUPPORTED[module]
    problems = list(problems_of(module))
    for problem in problems:
        remark(if_broken, problem)
    if not problems:
        remark(OK, f"{name} is installed, and has what it needs")
    if not problems and module == "torch":
        remark_on_torch()


def modules_imported(tree: ast.AST) -> set[str]:
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def examine_script(script: str) -> set[str]:
    """Returns the top-level modules that it imports."""
    try:
        with open(script, "rb") as file:
            return modules_imported(ast.parse(file.read(), script))
    except (OSError, SyntaxError, ValueError) as error:
        remark(ERROR, f"{script} cannot be read: {error}")
        return set()


def find_script(arguments: list[str]) -> str | None:
    """Also judges the interpreter's options."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            return word
        if word[:2] in ("-c", "-m"):
            break
        if word in ("-W", "-X"):
            next(words, None)
        elif word[1:].isalpha() and word[1] not in "WX" and set(word) & set("EIS"):
            remark(
                WARNING,
                f"with {word}, Python skips ptxemu's start-up code\tleave it out",
            )
    return None


def main() -> None:
    remark(OK, f"Python {sys.version.split()[0]}, at {sys.executable}")
    script = find_script(sys.argv[1:])
    imported = examine_script(script) if script else set()
    wanted = imported & (SUPPORTED.keys() | LIMITED.keys())
    present = [
        module
        for module in (*SUPPORTED, *LIMITED)
        if is_installed(module) and (module in wanted or not wanted)
    ]
    for module in sorted(wanted.difference(present)):
        remark(
            ERROR,
            f"{script} imports {module}, which this Python lacks\tinstall it, or name another Python",
        )
    for module in present:
        if module in SUPPORTED:
            examine_package(module, ERROR if wanted else WARNING)
        else:
            remark(WARNING, LIMITED[module])
    if not present and not wanted:
        remark(WARNING, f"none of {', '.join(name for name, _ in SUPPORTED.values())} is installed")


main()
