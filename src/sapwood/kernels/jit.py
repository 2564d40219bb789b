"""How kernels are compiled, and the few machine operations that they share.

Numba's cache does not notice when a callee in another file changes. After editing a kernel
that others call, delete the `*.nbi` and `*.nbc` files under `src`.
"""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

from sapwood.base.arrays import Bits, Bools
from sapwood.base.running import COMPILING, stage
from sapwood.kernels.cache import CheckedCache

Function = TypeVar("Function", bound=Callable[..., Any])

ONE = np.uint64(1)
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile without the GIL, for thread pools. Numba's own threads do not survive a fork."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled._cache = CheckedCache(function)  # what `cache=True` does, with Numba's own class
    except RuntimeError:  # nowhere to write a cache
        _warn_of_no_cache()
    return cast("Function", compiled)


def inner(function: Function) -> Function:
    """A kernel that only other kernels call. Without an entry from Python it compiles sooner."""
    return cast("Function", numba.njit(**_INNER)(function))


def leaf(function: Function) -> Function:
    """An inner kernel that makes no arrays, and so need not count references to those it is given.

    In a hot loop that counting costs more than the work, and threads contend for the counters.
    """
    return cast("Function", numba.njit(_nrt=False, **_INNER)(function))


def _word_operation(build: Callable[[Any, Any, Any], Any]) -> Callable[[Any], int]:
    def typed(_: Any, word: Any) -> Any:  # noqa: ARG001
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return build(builder, arguments[0], context.get_constant(numba.boolean, False))

        return numba.int64(numba.uint64), generate

    return cast("Callable[[Any], int]", intrinsic(typed))


popcount = _word_operation(lambda builder, word, _: builder.ctpop(word))
lowest_bit = _word_operation(lambda builder, word, flag: builder.cttz(word, flag))


@leaf
def bit(position: int) -> np.uint64:
    return ONE << np.uint64(position & 63)


@leaf
def mixed(word: np.uint64) -> np.uint64:
    """SplitMix64's scrambling, after which each bit depends on all that were given."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@leaf
def random_below(state: Bits, limit: int) -> int:
    """Each piece of work has a state of its own, so threads cannot change results."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    high = mixed(state[0]) >> np.uint64(32)
    return int(np.int64((high * np.uint64(limit)) >> np.uint64(32)))


def random_states(random: np.random.Generator, count: int) -> Bits:
    return random.integers(2**64, size=(count, 1), dtype=np.uint64)


def to_bits(rows: Bools) -> Bits:
    packed = np.packbits(rows, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view(np.uint64)


def to_bools(bits: Bits, count: int) -> Bools:
    return np.unpackbits(bits.view(np.uint8), count=count, bitorder="little").view(bool)


class _CompileNotice(event.Listener):  # type: ignore[misc,unused-ignore]
    """Numba reports a compilation only when its cache has nothing to offer."""

    def __init__(self) -> None:
        self._depth, self._notice = 0, ExitStack()

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._notice.enter_context(stage(COMPILING))

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._notice.close()


def announcing_compilation() -> AbstractContextManager[Any]:
    return cast(
        "AbstractContextManager[Any]", event.install_listener("numba:compile", _CompileNotice())
    )


class _FirstCompilation(event.Listener):  # type: ignore[misc,unused-ignore]
    def __init__(self, action: Callable[[], None]) -> None:
        self._actions = [action]

    def on_start(self, started: event.Event) -> None:
        if self._actions and started.data["dispatcher"].py_func.__module__.startswith("sapwood."):
            self._actions.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


def at_first_compilation(action: Callable[[], None]) -> AbstractContextManager[Any]:
    listening = event.install_listener("numba:compile", _FirstCompilation(action))
    return cast("AbstractContextManager[Any]", listening)


def is_cached() -> bool:
    return not _warn_of_no_cache.cache_info().currsize


@cache
def _warn_of_no_cache() -> None:
    message = (
        "Sapwood has nowhere to keep its compiled code, so each process compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that can be written."
    )
    warn = partial(warnings.warn, message, RuntimeWarning)
    event.register("numba:compile", _FirstCompilation(warn))
