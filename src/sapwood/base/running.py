"""The seed, the threads and the progress reports of one call."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from sapwood.base.options import Options

Item = TypeVar("Item")
Result = TypeVar("Result")

COMPILING = "Compiling the search. Only the first run does this."


class Watcher(Protocol):
    def begin(self, title: str, steps: int | None) -> int: ...
    def advance(self, stage: int) -> None: ...
    def end(self, stage: int) -> None: ...


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def stage(title: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Announce a stretch of work. Call what it yields after each step."""
    current = watcher.get()
    if current is None:
        yield lambda: None
        return
    handle = current.begin(title, steps)
    try:
        yield lambda: current.advance(handle)
    finally:
        current.end(handle)


@dataclass(frozen=True)
class Run:
    seed: int = 0
    n_jobs: int | None = None
    progress: bool = False

    @classmethod
    def of(cls, options: Options) -> "Run":
        return cls(options["seed"], options["n_jobs"], options["progress"])

    @property
    def threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def random(self, *stream: int) -> np.random.Generator:
        """A generator for one purpose, so that no result depends on the order of the work."""
        return np.random.default_rng([self.seed, *stream])

    def map(
        self, title: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Do the work for each item on a pool of threads. Results keep the items' order."""
        with stage(title, len(items)) as advance:

            def step(item: Item) -> Result:
                result = work(item)
                advance()
                return result

            if self.threads == 1 or len(items) <= 1:
                return [step(item) for item in items]
            pool = ThreadPoolExecutor(self.threads)
            try:
                futures = [pool.submit(copy_context().run, step, item) for item in items]
                return [_awaited(future) for future in futures]
            finally:
                pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait its turn


def _awaited(future: "Future[Result]") -> Result:
    # Polars has system calls resume after a signal, so an endless wait would not notice Ctrl-C.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def chunks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
