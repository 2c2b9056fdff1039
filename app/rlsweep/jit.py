"""The one way to compile a function with numba."""

import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGE = Path(__file__).parent


def _cache_folder() -> Path:
    """A folder named after all compiled source: numba alone misses edits to a function called from another file."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    checksum = zlib.crc32(b"".join(source for source in sources if b"rlsweep.jit" in source or b"numba" in source))
    return Path(numba.config.CACHE_DIR or _PACKAGE / "__pycache__") / f"kernels-{checksum:08x}"


_CACHE_FOLDER = str(_cache_folder())


def kernel(function: Function, **options: object) -> Function:
    """Compile on first use and keep the result on disk.

    Call a kernel with one set of argument types: processes that cache different signatures at once can mix them up.
    """
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return numba.njit(cache=True, error_model="numpy", nogil=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def on_threads(serial: Any, threads: int) -> Any:
    """A kernel compiled again, with the turns of its `numba.prange` loops spread over threads."""
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    source = serial.py_func
    twin = types.FunctionType(source.__code__, source.__globals__)
    twin.__qualname__ = f"{source.__qualname__}_on_threads"  # a cache file of its own
    others = "comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"
    return kernel(twin, parallel={"prange": True, **dict.fromkeys(others, False)})


def helper(function: Function) -> Function:
    """Let kernels call a function, which is compiled into them."""
    return register_jitable(error_model="numpy", forceinline=True)(function)
