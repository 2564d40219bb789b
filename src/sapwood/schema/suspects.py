"""Columns that all but repeat the label. They stay in use, with a warning."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Table
from sapwood.features.feature import Feature
from sapwood.stats.sampling import random_rows

_MOST_LABEL_VALUES = 100
_ALL_BUT = 0.98
_PROBES = 40  # rows of each side

LEAK = NoteTemplate(
    Severity.WARNING,
    "{columns} all but copies the label, and is a likely leak. If it is known only afterwards, "
    "use {--ignore}.",
)


def leak_notes(table: Table, features: Sequence[Feature], flags: Bools) -> list[Note]:
    """A leak is kept, since a true cause can look the same: only the user can tell."""
    probes = [
        rows[random_rows(len(rows), _PROBES)] for rows in map(np.flatnonzero, (flags, ~flags))
    ]
    columns = (feature for feature in features if feature.term == "column")
    names = [f.names[0] for f in columns if _repeats_label(f, table, flags, probes)]
    return [LEAK(name, ignore=name) for name in names]


def _repeats_label(feature: Feature, table: Table, flags: Bools, probes: list[Ints]) -> bool:
    """Nearly every value belongs to one side, and one value stands for nearly all of a side."""
    values = feature.values(table)
    most = min(_MOST_LABEL_VALUES, table.height // 5)
    # One value must stand for a side, which a few rows of each nearly always rule out.
    sides = [values.gather(rows).to_list() for rows in probes]
    if flags.sum() < 5 or all(
        max(Counter(side).values(), default=0) < 0.8 * len(side) for side in sides
    ):
        return False
    tally = pl.DataFrame({"value": values, "flag": flags}).group_by("value")
    odd, rows = tally.agg(pl.col("flag").sum(), pl.len()).select("flag", "len").to_numpy().T
    if len(rows) > most:
        return False
    normal, mostly_odd = rows - odd, 2 * odd > rows
    agreed = odd[mostly_odd].sum()
    matches = agreed >= _ALL_BUT * max(odd.sum(), rows[mostly_odd].sum())
    return bool(matches and max(odd.max() / odd.sum(), normal.max() / normal.sum()) >= _ALL_BUT)
