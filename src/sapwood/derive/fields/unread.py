"""How much of a log's values no field holds, so that no rule could have compared them."""

import re

from sapwood.base.table import Table
from sapwood.derive.fields.extracting import Lines

_JUDGED_LINES = 300
_MUCH = 1 / 3
_FIGURE = re.compile(r"[A-Za-z0-9]*[0-9][A-Za-z0-9]*")
_FREE_TEXT = (".message", ".msg", ".unparsed")


def largely_unread(table: Table) -> dict[str, float]:
    """The columns of lines whose figures are largely in no field, each with that share.

    A figure is a word with a digit. Those of a time, and those that every line has, do not count.
    """
    extracts = {n: e for n, column in table.columns.items() if (e := column.source.extract)}
    raws = {extract.column for extract in extracts.values()} | {"line"}
    shares = {}
    for raw in sorted(n for n in raws & table.cells.keys() if table.columns[n].kind == "text"):
        lines = table.cells[raw].drop_nulls()
        lines = lines.gather_every(len(lines) // _JUDGED_LINES + 1)
        own = [e for n, e in extracts.items() if e.column == raw and not n.endswith(_FREE_TEXT)]
        figures = [set(_FIGURE.findall(line)) for line in lines]
        constant = set.intersection(*figures) if figures else set()
        unread = figures = [found - constant for found in figures]
        for extract, texts in Lines(lines).written(own).items():
            read = [set(_FIGURE.findall(text or "")) for text in texts]
            unread = list(map(set.difference, unread, read))
            if extract.stamp:
                figures = list(map(set.difference, figures, read))
        shares[raw] = sum(map(len, unread)) / max(sum(map(len, figures)), 1)
    return {raw: share for raw, share in shares.items() if share >= _MUCH}
