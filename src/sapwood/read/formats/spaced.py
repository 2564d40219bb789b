"""Columns separated by spaces, as in VPC flow logs and the output of scientific programs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sapwood.read.formats.decode import Text
from sapwood.read.formats.header import NO_HEADER, SKIPPED_TITLES, is_figure, is_gap
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.rewriting import Row, numbered_lines, rewritten, split_at_spaces

_NAME = re.compile(r"(?:[^\W\d]|[%$@#(\[])[^=,;|\t]*")
_UNDERLINE = re.compile(r"\s*[-=]{2}[-= ]*")
_MOST_TITLES = 10


def spaced_layout(text: Text, lines: Sequence[str], skip_rows: int | None) -> Layout | None:
    """None unless the first lines have as many cells, and show themselves to be a table.

    Lines of words can agree in that too, so it takes a header over figures, or only numbers.
    """
    numbered = [(at, line.strip()) for at, line in enumerate(lines) if at >= (skip_rows or 0)]
    rows = {at: split_at_spaces(line.removeprefix("# ")) for at, line in numbered if _is_row(line)}
    if len(rows) < 3 or any("\t" in line for _, line in numbered[-2:]):
        return None
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    table = [at for at in rows if len(rows[at]) == width]
    titles = [at for at in rows if at < table[0]]
    ragged = len(rows) - len(table) - len(titles)  # reading them will raise an error
    if (
        len(table) < 2
        or len(titles) > min(_MOST_TITLES, len(table))
        or ragged > 1 + len(table) // 20
    ):
        return None
    first, *body = (rows[at] for at in table)
    columns = list(zip(*(row for row in body if row != first), strict=True))
    only_numbers = all(re.fullmatch(r"[-+]?[.\d]+([eE][-+]?\d+)?", c) for row in body for c in row)
    if width < (2 if only_numbers else 3):  # "Event time" heads one column, of dates with times
        return None
    if _names_columns(first, columns):
        header, start = first, table[0] + 1
        notes = [SKIPPED_TITLES(count=table[0])] if titles else []
    elif only_numbers and not titles and width > 2 and all(map(is_figure, first)):
        header, start, notes = [f"x{at}" for at in range(width)], table[0], [NO_HEADER(skip_rows=0)]
    else:
        return None
    layout = rewritten(text, header, _rows(text, header, start))
    return replace(layout, unset="-", notes=[*notes, *text.notes])


def _is_row(line: str) -> bool:
    return bool(line) and not _UNDERLINE.fullmatch(line)


def _names_columns(first: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    if len(set(first)) < len(first) or not all(map(_NAME.fullmatch, first)):
        return False
    filled = ([cell for cell in column if not is_gap(cell)] for column in columns)
    return any(cells and all(is_figure(c) and c[-1] not in ",;" for c in cells) for cells in filled)


def _rows(text: Text, header: list[str], start: int) -> Iterator[Row]:
    names = tuple(header)
    for number, line in numbered_lines(text):
        # Files that were joined bring their headers along.
        cells = split_at_spaces(line.removeprefix("\ufeff"))
        if number > start and cells != header and _is_row(line):
            yield Row(number, names, cells)
