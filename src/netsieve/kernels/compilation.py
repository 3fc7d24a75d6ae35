"""Numba decorators for entry points, which Python calls, and for helpers, which only compiled code calls.

By default, Numba optimises each helper and generates its machine code, and does so again inside every caller, up to the
entry point. Only that last copy runs, so helpers skip both steps. If Numba renames the two methods that are overridden
for this, compilation is slower and nothing else changes.
"""

import gc
import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _HelperLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        linkages = [(function, function.linkage) for function in self.get_defined_functions()]
        for function, _ in linkages:
            function.linkage = Linkage.available_externally  # for which LLVM emits no code
        super()._finalize_specific()
        for function, linkage in linkages:
            function.linkage = linkage


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Callable) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _EntryCompiler(Compiler):
    def compile_extra(self, function: Callable) -> Any:
        """Compile with garbage collection disabled: the millions of objects that it creates stay alive."""
        with ExitStack() as stack:
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            return super().compile_extra(function)


class _RecoveringCache(FunctionCache):
    def load_overload(self, *arguments: Any) -> Any:
        """Return None, so that Numba recompiles, if the cache is truncated or pickles a type that no longer exists."""
        try:
            return super().load_overload(*arguments)
        except EOFError, pickle.UnpicklingError, AttributeError, ImportError:
            with suppress(OSError):
                self.flush()
            return None


def make_helper_decorator(**options: Any) -> Callable[[Callable], Any]:
    """Return a decorator for functions that only compiled code calls. `options` are passed to Numba."""
    return register_jitable(**_OPTIONS, pipeline_class=_HelperCompiler, **options)


VECTOR_SUM_FLAGS = {"reassoc", "contract"}  # the fast-math flags that let Numba vectorise sums
# The trainer has no fast-math: it would remove the checks for NaN.
inlined = make_helper_decorator(forceinline=True)
compiled = make_helper_decorator(forceinline=False)  # explicit, or the caller's value is inherited


def entry_point(function: Callable) -> Any:
    """Compile `function` to run without the GIL.

    The result is cached on disk, unless neither this directory nor the user's cache directory is writable.
    """
    options = {**_OPTIONS, "nogil": True, "pipeline_class": _EntryCompiler}
    dispatcher: Any = numba.njit(function, **options)
    with suppress(RuntimeError):
        dispatcher._cache = _RecoveringCache(function)
    return dispatcher
