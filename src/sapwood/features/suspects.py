"""Columns that stay in use but deserve a warning: copies of the label, and codes for gaps."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.table import Table, as_number
from sapwood.base.words import exact
from sapwood.features.feature import Feature

_MOST_LABEL_VALUES = 100
_ALL_BUT = 0.98
_GAP_CODES = frozenset(
    [-1, -9, -100, -200, -1000, 32767, -32768, 65535, 2**31 - 1, -(2**31)]
    + [sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10)]
    + [sign * code for sign in (1, -1) for code in (99.9, 99.99, 999.9, 999.99, 9999.9)]
)

LEAK = NoteKind(
    Severity.WARNING,
    "{columns} all but copies the label, and is a likely leak. If it is known only afterwards, "
    "use {--ignore}.",
)
GAP_CODE = NoteKind(
    Severity.WARNING,
    "{missing} looks like a code for a missing value in {columns}. If it is, declare it with "
    "{--missing}.",
)


def leak_notes(table: Table, features: Sequence[Feature], flags: Bools) -> list[Note]:
    """A leak is kept, since a true cause can look the same: only the user can tell."""
    sides = [np.flatnonzero(side) for side in (flags, ~flags)]
    probes = [rows[:: len(rows) // 40 + 1] for rows in sides]
    columns = (feature for feature in features if feature.term == "column")
    names = [f.names[0] for f in columns if _copies(f, table, flags, probes)]
    return [LEAK(name, ignore=name) for name in names]


def _copies(feature: Feature, table: Table, flags: Bools, probes: list[Ints]) -> bool:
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


def gap_code_notes(table: Table, features: Sequence[Feature]) -> list[Note]:
    suspects = defaultdict(list)
    for feature in features:
        if feature.is_plain_number:
            values = feature.values(table)
            for code in {values.min(), values.max()} & _GAP_CODES:
                if _stands_apart(values.drop_nulls().to_numpy(), code):  # type: ignore[arg-type]
                    suspects[code].append(feature.names[0])
    return [GAP_CODE(*names, missing=as_number(exact(code))) for code, names in suspects.items()]


def _stands_apart(numbers: np.ndarray, code: float) -> bool:
    """A repeated extreme with nothing near it, or the only negative among amounts."""
    others = np.unique(numbers[numbers != code]).astype(np.float64)
    if np.count_nonzero(numbers == code) < 3 or len(others) < 10:
        return False
    nearest = others[:10] if code < others[0] else others[:-11:-1]
    gap, usual_step = abs(nearest[0] - code), abs(nearest[-1] - nearest[0]) / 9
    return bool(gap > 10 * usual_step or (code < 0 <= others[0] and gap >= usual_step))
