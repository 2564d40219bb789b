"""Samples that keep rows beside their neighbours in time, for every engine alike."""

import numpy as np
import polars as pl

_FEWEST_BLOCKS = 8  # in a sample, so that no one entity or stretch is all of it


def grid_size(rows: int, *, keyed: bool) -> tuple[int, int]:
    """Rows are counted in cells: so many buckets of entities, by so many pieces of time."""
    return (min(rows // 16 + 1, 2**16), 16) if keyed else (1, 4096)


def chosen_cells(cells: pl.DataFrame, pieces: int, most: int, seed: int) -> pl.DataFrame:
    """Which cells to fetch, each with the `weight` of its rows.

    `cells` has each `cell`, which is bucket × pieces + piece, with its `rows` and `anomalies`.
    A block is a bucket, or some neighbouring pieces of a large one. Blocks with anomalies get half
    of the sample.
    """
    bucket, rows = pl.col("cell") // pieces, pl.col("rows")
    before = (rows.cum_sum() - rows).over(bucket)
    stretch = before // (most // _FEWEST_BLOCKS + 1)
    cells = cells.sort("cell").with_columns(block=pl.struct(bucket, stretch=stretch).rle_id())
    blocks = cells.group_by("block").agg(pl.sum("rows", "anomalies")).sort("block")
    blocks = blocks[np.random.default_rng(seed).permutation(blocks.height)]
    side = pl.col("anomalies") > 0
    others = rows.sum() - rows.sum().over(side)
    room = pl.max_horizontal(most // 2, most - others)
    blocks = blocks.with_columns(taken=(rows.cum_sum() - rows).over(side) < room)
    weight = rows.sum().over(side) / (rows * pl.col("taken")).sum().over(side)
    taken = blocks.with_columns(weight=weight).filter("taken")
    return cells.join(taken, on="block").select("cell", "weight")
