"""The one way to compile a function with numba."""

import copy
import functools
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.extending import lower_builtin, register_jitable, type_callable

from rlsweep.caches import cache_folder

_PACKAGE = Path(__file__).parent


def _cache_folder() -> Path:
    """A folder named after all compiled source: numba alone misses edits to a function called from another file."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    checksum = zlib.crc32(b"".join(source for source in sources if b"rlsweep.jit" in source or b"numba" in source))
    name = f"kernels-{checksum:08x}"
    return cache_folder(name, Path(numba.config.CACHE_DIR or _PACKAGE / "__pycache__").absolute() / name)


_CACHE_FOLDER = str(_cache_folder())


def kernel[Function: Callable[..., object]](function: Function, **options: object) -> Function:
    """Compile on first use and keep the result on disk.

    Call a kernel with one set of argument types: processes that cache different signatures at once can mix them up.
    """
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return numba.njit(cache=True, error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


_threads = {"wanted": 0, "limit": numba.config.NUMBA_NUM_THREADS}


def limit_threads(limit: int) -> None:
    _threads["limit"] = min(limit, numba.config.NUMBA_NUM_THREADS)
    if _threads["wanted"]:  # otherwise numba has not started any
        numba.set_num_threads(min(_threads.values()))


def on_threads(serial: Any, threads: int) -> Any:
    """A kernel compiled again, with the turns of its `numba.prange` loops spread over threads."""
    _threads["wanted"] = max(threads, _threads["wanted"])
    limit_threads(_threads["limit"])
    return _parallel_twin(serial)


@functools.cache
def _parallel_twin(serial: Any) -> Any:
    source = serial.py_func
    twin = types.FunctionType(source.__code__, source.__globals__)
    twin.__qualname__ = f"{source.__qualname__}_on_threads"  # a cache file of its own
    others = "comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"
    return kernel(twin, parallel={"prange": True, **dict.fromkeys(others, False)})


def subroutine[Function: Callable[..., object]](*kinds: Any) -> Callable[[Function], Function]:
    """For a large function that only kernels call, with arguments of these numba types and no result.

    It is compiled or loaded now, and called by name. numba would optimise it again inside each caller, for seconds.
    """

    def define(function: Function) -> Function:
        compiled: Any = kernel(function)
        signature = numba.void(*kinds)
        compiled.compile(signature)
        result = compiled.overloads[kinds]
        named = copy.copy(result.fndesc)
        named.mangled_name = f"{function.__module__}.{function.__name__}"  # numba's own differs between compilations
        address = result.library.get_pointer_to_function(result.fndesc.mangled_name)
        llvmlite.binding.add_symbol(named.mangled_name, address)
        type_callable(function)(lambda _: functools.wraps(function)(lambda *_: signature))
        lower_builtin(function, *kinds)(lambda context, builder, *call: context.call_internal(builder, named, *call))
        function.__dict__["compiled"] = compiled  # which keeps its code alive
        return function

    return define


def helper[Function: Callable[..., object]](function: Function) -> Function:
    """Let kernels call a function, which is compiled into them."""
    return register_jitable(error_model="numpy", forceinline=True)(function)
