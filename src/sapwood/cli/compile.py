"""`sapwood compile`."""

import numpy as np
import polars as pl

from sapwood.public.functions import explain, grow_forest

_ROWS = 2_000


def compile_kernels() -> None:
    """Numba compiles what is called, so each search is run on a table with each kind of cause."""
    random = np.random.default_rng(0)
    a, b, c, d = random.uniform(1, 100, (4, _ROWS))
    code, word = random.integers(40, size=(2, _ROWS))
    table = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "twin": d + random.normal(size=_ROWS)})
    table = table.with_columns(
        code=pl.Series([f"k{number}" for number in code]),
        line=pl.Series([f"job {at} ends {'well' if n else 'badly'}" for at, n in enumerate(word)]),
    )
    causes = [(a > 90) & (b < 20), c / d > 20, code == 0, word == 0, random.random(_ROWS) < 0.005]
    labels = np.any(causes, axis=0)
    explain(table, labels).to_frame()
    explain(table).to_frame()
    grow_forest(table.drop("line"), labels, saplings=1, sampling="nearest").aggregate()
