"""`sapwood compile`, and compiling on a second core during a first run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import polars as pl

from sapwood.api.explainer import Explainer
from sapwood.api.functions import explain, grow_forest
from sapwood.base.arrays import Bools
from sapwood.base.options import resolve
from sapwood.base.running import Run
from sapwood.incidents.departures import Shares
from sapwood.incidents.ordered import Stretches
from sapwood.kernels.jit import at_first_compilation, is_cached
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.report.terminal.progress import showing_progress
from sapwood.search.objective import Objective
from sapwood.search.pairs import promising_pairs
from sapwood.search.saplings import new_saplings
from sapwood.search.space import make_grid
from sapwood.summary.summarizing import search_space

_ROWS = 2_000


def compile_kernels() -> None:
    """Numba compiles what is called, so each search is run on a table with each kind of cause."""
    table, labels = _example()
    with showing_progress(Run()):  # one notice for them all
        explain(table, labels).to_frame()
        explain(table).to_frame()
        _compile_shares()
        grow_forest(table.drop("line"), labels, saplings=1, sampling="nearest").aggregate()


@contextmanager
def compiling_alongside(run: Run, *, reasons: bool) -> Iterator[None]:
    """Numba compiles one kernel at a time, so another process caches those that come later."""

    def start() -> None:
        if run.threads > 1 and is_cached():
            line = [sys.executable, "-P", "-m", __name__, *["reasons"] * reasons]
            quiet = subprocess.DEVNULL
            other = subprocess.Popen(line, stdin=quiet, stdout=quiet, stderr=quiet)
            stack.enter_context(other)
            stack.callback(other.kill)

    with ExitStack() as stack, at_first_compilation(start):
        yield


def _compile_later_kernels(*, reasons: bool) -> None:
    """Those after `improve`, which alone takes about as long as they all do."""
    table, labels = _example()
    study, random = prepare(table, Request(resolve({}, labels))), np.random.default_rng(0)
    grid = make_grid(study.population.sample(), search_space(study))
    objective = Objective(grid, 1.0)
    new_saplings(grid, objective.goal(grid.everyone, 1.0), 1, 1, random)
    promising_pairs(objective, [], random)
    _compile_shares()
    if reasons:
        Explainer(table.filter(~labels)).why(table.filter(labels))


def _compile_shares() -> None:
    """Only incidents use this kernel, and the example has no clock."""
    rows = [np.arange(2)]
    Shares.of_gaps("", np.ones(2, dtype=bool), np.ones(2)).departures(Stretches.of(rows, rows))


def _example() -> tuple[pl.DataFrame, Bools]:
    random = np.random.default_rng(0)
    a, b, c, d = random.uniform(1, 100, (4, _ROWS))
    code, word = random.integers(40, size=(2, _ROWS))
    table = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "twin": d + random.normal(size=_ROWS)})
    table = table.with_columns(
        code=pl.Series([f"k{number}" for number in code]),
        line=pl.Series([f"job {at} ends {'well' if n else 'badly'}" for at, n in enumerate(word)]),
    )
    causes = [(a > 90) & (b < 20), c / d > 20, code == 0, word == 0, random.random(_ROWS) < 0.005]
    return table, np.any(causes, axis=0)


if __name__ == "__main__":
    _compile_later_kernels(reasons="reasons" in sys.argv)
