"""What each package needs that no variable can arrange."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# By its path, since a tool such as tox may pass on PYTHONPATH and not the loader's variables.
CORE_LIBRARY = os.path.join(os.path.dirname(__file__), "..", "..", "libptxemu-runtime.so")


def with_python_place(allocate: Callable[..., Any]) -> Callable[..., Any]:
    """Takes the program's line before the package gives up the interpreter's lock, which we could not take
    back in a process with several threads, such as a worker of pytest-xdist."""
    import ctypes

    core = ctypes.PyDLL(CORE_LIBRARY)

    def allocate_at_place(*arguments: Any, **options: Any) -> Any:
        core.ptxemu_tensor_pin_place()
        try:
            return allocate(*arguments, **options)
        finally:
            core.ptxemu_tensor_unpin_place()

    return allocate_at_place


def give_numba_lines(dispatcher: Any) -> None:
    """As if every kernel and device function said lineinfo=True, which leaves their code as it is."""
    import warnings

    compile_cuda = dispatcher.compile_cuda

    def compile_with_lines(*arguments: Any, **options: Any) -> Any:
        if options.get("debug") or options.get("lineinfo"):
            return compile_cuda(*arguments, **options)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Could not find source for function")
            return compile_cuda(*arguments, **{**options, "lineinfo": True})

    dispatcher.compile_cuda = compile_with_lines


def let_numba_lines_link(debuginfo: Any) -> None:
    """Numba and NVRTC disagree on how their IR's version flags are to be merged, so a kernel with lines could
    not be linked with CUDA C++. We take NVRTC's rule."""
    set_flags, must_be_equal = debuginfo.DIBuilder._set_module_flags, 1

    def set_flags_as_nvrtc(builder: Any) -> None:
        set_flags(builder)
        flags = builder.module.get_named_metadata("llvm.module.flags").operands
        flags[:] = [flag for flag in flags if flag.operands[1].string != "Debug Info Version"]
        rule, version = builder._const_int(must_be_equal), builder._const_int(builder.DEBUG_INFO_VERSION)
        flags.append(builder.module.add_metadata([rule, "Debug Info Version", version]))

    debuginfo.DIBuilder._set_module_flags = set_flags_as_nvrtc


def link_with_driver(parts: list[bytes]) -> bytes | None:
    import ctypes

    driver = ctypes.CDLL("libcuda.so.1")
    link, image, size, ptx = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(), 1
    if driver.cuLinkCreate_v2(0, None, None, ctypes.byref(link)):
        return None
    failed = any(
        driver.cuLinkAddData_v2(link, ptx, part, ctypes.c_size_t(len(part)), None, 0, None, None)
        for part in parts
    ) or driver.cuLinkComplete(link, ctypes.byref(image), ctypes.byref(size))
    linked = None if failed else ctypes.string_at(image, size.value)
    driver.cuLinkDestroy(link)
    return linked


def keep_numba_variables(driver: Any) -> None:
    """The PTX in a cubin has lost its variables. Our own linker keeps the PTX of debug=True whole."""
    complete = driver._Linker.complete

    def complete_keeping_ptx(linker: Any) -> Any:
        cubin = complete(linker)
        parts = linker._object_codes
        if any(part.code_type != "ptx" for part in parts) or all(
            b", debug" not in part.code for part in parts
        ):
            return cubin
        linked = link_with_driver([part.code for part in parts])
        return type(cubin).from_cubin(linked) if linked else cubin

    driver._Linker.complete = complete_keeping_ptx


def prepare_numba_driver(driver: Any) -> None:
    keep_numba_variables(driver)
    driver.Context.memalloc = with_python_place(driver.Context.memalloc)


def place_sources(compiler: Any, function_name: str) -> None:
    """For a function that compiles its first argument. Its cache then knows of the string's place too."""
    from ptxemu_hooks.kernel_strings import with_place

    compile_source = getattr(compiler, function_name)

    def compile_with_place(source: str, *arguments: Any, **options: Any) -> Any:
        return compile_source(with_place(source), *arguments, **options)

    setattr(compiler, function_name, compile_with_place)


def prepare_pycuda(compiler: Any) -> None:
    os.makedirs(os.environ["PYCUDA_CACHE_DIR"], exist_ok=True)
    place_sources(compiler, "compile_plain")


def prepare_cupy_compiler(compiler: Any) -> None:
    place_sources(compiler, "_compile_module_with_cache")


def give_cupy_arrays_bounds(cupy: Any) -> None:
    """CuPy's pool rounds sizes up and packs arrays together, which would hide most overruns.

    So each array gets an allocation to itself. It also holds an unused block of the pool, for the sake of the
    pool's figures and limit.
    """
    cuda, pool = cupy.cuda, cupy.get_default_memory_pool()
    word = 4  # CuPy's atomics on narrower types take the whole word

    def allocate(size: int) -> Any:
        pooled = pool.malloc(size)
        # A graph goes on using temporary arrays, and counts on the pool to keep them.
        if not size or cuda.get_current_stream().is_capturing():
            return pooled
        own = cuda.Memory(size + -size % word)
        return cuda.MemoryPointer(cuda.UnownedMemory(own.ptr, size, (own, pooled), own.device_id), 0)

    cuda.set_allocator(with_python_place(allocate))


def run_torch_operators(torch: Any) -> None:
    from ptxemu_hooks.torch import adjust

    adjust(torch)


def skip_triton_timings(driver: Any) -> None:
    """Timings here would only make the choice of a configuration vary from run to run. So each is run once,
    which checks it, and they all tie. Nor is there a cache to flush by filling 256 MB."""

    def run_once(launch: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object) -> Any:
        launch()
        return [1.0] * len(quantiles) if quantiles else 1.0

    driver.CudaDriver.get_benchmarker = lambda _: run_once
    driver.CudaDriver.clear_cache = lambda _, cache: None


def prepare_jax(_plugin: Any) -> None:
    from ptxemu_hooks import xla

    xla.prepare()


def prepare_warp(config: Any) -> None:
    """Its NVRTC is linked in, out of our reach, and would make a cubin without PTX."""
    config.cuda_output = "ptx"
    config.lineinfo = True


def add_pytest_plugin(config: Any) -> None:
    """Not by PYTEST_PLUGINS, which would also reach a Python that skips our start-up code."""
    config.default_plugins = (*config.default_plugins, "ptxemu_hooks.pytest_plugin")


# By the module after whose import each one runs.
ADJUSTMENTS: dict[str, Callable[[Any], None]] = {
    "_pytest.config": add_pytest_plugin,
    "cupy": give_cupy_arrays_bounds,
    "cupy.cuda.compiler": prepare_cupy_compiler,
    "jax_plugins.xla_cuda12": prepare_jax,
    "jax_plugins.xla_cuda13": prepare_jax,
    "numba.cuda.cudadrv.driver": prepare_numba_driver,
    "numba.cuda.debuginfo": let_numba_lines_link,
    "numba.cuda.dispatcher": give_numba_lines,
    "pycuda.compiler": prepare_pycuda,
    "torch": run_torch_operators,
    "triton.backends.nvidia.driver": skip_triton_timings,
    "warp.config": prepare_warp,
}
