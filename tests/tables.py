"""Small tables for the tests, each made from a seed."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

from sapwood.base.options import resolve
from sapwood.base.table import Column
from sapwood.engines.loading import load_whole
from sapwood.features.feature import Encoding, Feature
from sapwood.judge.entries import Entry
from sapwood.judge.folds import plan_folds
from sapwood.prepare.reading import read_columns
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import prepare
from sapwood.summary.summarizing import search_space

NUMBER = Encoding(Feature("column", ("x",), (Column("number"),)), None, False, 0, False)
SEEDS = st.integers(0, 2**32 - 1)


def numbers(seed=0, rows=2000, columns=5):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def mixed(seed, rows=150):
    """Every kind of column, with ties, gaps and infinities, and labels that loosely follow them."""
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return pl.Series(values).set(
            pl.Series(random.random(rows) < random.choice([0, 0.15])), None
        )

    real = random.standard_normal(rows).round(random.integers(0, 4)) * 10.0 ** random.integers(
        -9, 9
    )
    real[random.random(rows) < 0.02] = random.choice([np.inf, -np.inf, np.nan])
    count, word = random.poisson(2, rows), random.choice(list("abcde"), rows)
    frame = pl.DataFrame(
        {
            "real": with_gaps(real),
            "single": with_gaps(random.random(rows, dtype=np.float32)),
            "count": with_gaps(count),
            "big": with_gaps(2**60 + random.integers(9, size=rows)),
            "word": with_gaps(word),
            "yes": with_gaps(random.random(rows) < 0.3),
            "time": with_gaps(random.integers(10**12, 2 * 10**12, rows).astype("M8[ms]")),
        }
    )
    labels = ((real > 0) & (word == "a")) | (count > 4) | (random.random(rows) < 0.03)
    labels[:2] = True, False
    return frame, labels


def texts(rules):
    return [str(rule) for rule in rules]


def noted(result, words):
    return any(words in note for note in result.notes)


def read(data, **options):
    """The typed cells by column, and the notes on reading them."""
    request = Request(resolve(options, None), purpose=Purpose.FOREST)
    columns = read_columns(load_whole(data, request.options), request)
    table, notes = columns.population.glance(), columns.notes
    return {name: values.to_list() for name, values in table.cells.items()}, " ".join(
        map(str, notes)
    )


def searched(data, labels, **options):
    """An entry with the sample and the grid that a summary would search."""
    study = prepare(data, Request(resolve(options, labels)))
    return Entry.of(study, plan_folds(study), search_space(study))
