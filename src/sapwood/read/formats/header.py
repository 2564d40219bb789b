"""Which of a file's first rows names the columns, and where the data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import counted, option

PREVIEW_ROWS = 200
_BODY_ROWS, _COLUMNS_SEEN = 40, 200
_MOST_UNIT_ROWS = 3
_MOST_SETTINGS = 20  # lines of a preamble that could pass for data
_ENOUGH_ROWS = 2  # below a row, to tell that it is unlike them
_NUMBER = re.compile(r"(?:[<>]=?|[≤≥])?[-+−($€£ ]*(\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?[-)%$€£ ]*")
_STAMP = re.compile(r"(\w{3},? )?\d+([-./:, ]\w+){2}.*|\d+:\d\d.*")  # or an address
_GAP = re.compile(r"(?i)[-–—?.]*|[$€£] *-|#?n\.?/?a\.?n?|null|none|-?inf(inity)?|#.*[!?]|\\N|<NA>")

SKIPPED_TITLES = NoteTemplate(
    Severity.INFO,
    "Skipped {count:#row} above the header. If the header is elsewhere, set {--skip_rows}.",
    topic="skipped titles",
)
SKIPPED_UNITS = NoteTemplate(
    Severity.INFO,
    "Skipped {count:#row} of units or descriptions below the header.",
    topic="skipped units",
)
NO_HEADER = NoteTemplate(
    Severity.INFO,
    "The first row holds data, so the columns are named x0, x1, … If it is the header, set "
    "{--skip_rows}.",
    topic="no header",
)


class Header(NamedTuple):
    names: list[str]
    first_data_row: int
    notes: list[Note]


def find_header(rows: Sequence[Sequence[str]], skip_rows: int | None) -> Header:
    """The header is the first row that fills most of the columns, unless it reads as data."""
    preview = _Preview(rows, skip_rows or 0)
    if not preview.written:
        after = f" after the {counted(skip_rows, 'skipped row')}" if skip_rows else ""
        raise InputError(f"The file is empty{after}.")
    at = preview.written[0] if skip_rows is not None else preview.past_preamble()
    names = preview.rows[at]
    notes = [SKIPPED_TITLES(count=at)] if at > preview.written[0] else []
    if skip_rows is None and preview.reads_as_data(at):
        if notes:
            raise InputError(
                f"Cannot tell which row is the header: row {at + 1} holds data, and the rows above "
                f"it name too few columns. Set {option('skip_rows')} to the rows above the header."
            )
        return Header([f"x{i}" for i in range(len(names))], at, [NO_HEADER(skip_rows=0)])
    if preview.has_unnamed_message(at):
        names = [*names, "Message"]
    if units := preview.units_below(at):
        notes.append(SKIPPED_UNITS(count=len(units)))
    return Header(names, max([at, *units]) + 1, notes)


def is_figure(cell: str) -> bool:
    return _shape(cell) in ("number", "stamp")


def is_number(cell: str) -> bool:
    return _shape(cell) == "number"


def is_gap(cell: str) -> bool:
    return _shape(cell) == "gap"


def _shape(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "gap" if _GAP.fullmatch(cell) else "word"


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _reach(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _counts_columns(row: Sequence[str]) -> bool:
    """pandas names an array's columns 0, 1, 2, …, and a wide table's may be years."""
    places = [at for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    if not places or not re.fullmatch(r"0|(19|20)\d\d", first := row[places[0]]):
        return False
    counting = all(row[at] == str(int(first) + at - places[0]) for at in places)
    return counting and (len(places) > (2 if first == "0" else 1) or len(places) == _filled(row))


class _Preview:
    """The first rows. Their later half is taken to be data, and the others are set against it."""

    def __init__(self, rows: Sequence[Sequence[str]], skipped: int) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.written = [i for i, row in enumerate(self.rows) if any(row) and i >= skipped]
        self._body = [self.rows[i] for i in self.written[len(self.written) // 2 :]][-_BODY_ROWS:]

    @cached_property
    def _width(self) -> int:
        return Counter(map(len, self._body)).most_common(1)[0][0]

    @cached_property
    def _usual_fill(self) -> int:
        return sorted(map(_filled, self._body))[len(self._body) * 3 // 4]

    @cached_property
    def _figures(self) -> dict[int, str]:
        """The columns of numbers or stamps, each with that shape."""
        found = {}
        columns = zip(*(row for row in self._body if len(row) == self._width), strict=True)
        for at, cells in enumerate(islice(columns, _COLUMNS_SEEN)):
            shapes = Counter(map(_shape, cells))
            for shape in ("number", "stamp"):
                if shapes[shape] > 0.8 * (len(cells) - shapes["gap"]):
                    found[at] = shape
        return found

    def _over_figures(self, at: int) -> Counter[str]:
        """How many of a row's cells are "like" the figures below them, and how many "unlike"."""
        row = self.rows[at]
        shapes = ((_shape(row[i]), shape) for i, shape in self._figures.items() if i < len(row))
        return Counter(
            "like" if shape == below else "unlike" for shape, below in shapes if shape != "gap"
        )

    def past_preamble(self) -> int:
        """Titles fill few columns. A logger's settings may fill many, but are no table's head."""
        header = next(i for i in self.written if self._fills_enough(self.rows[i]))
        data_rows = 0
        for at in self.written[self.written.index(header) + 1 : -1]:
            data_rows += [*self._over_figures(at)] == ["like"] and len(self.rows[at]) == self._width
            if data_rows > min(_MOST_SETTINGS, len(self.written) // 3):
                break
            if self._could_name_columns(at) and self._is_preamble(header, at):
                header = at
        return header

    def _is_preamble(self, start: int, end: int) -> bool:
        """Whether these rows cannot be a header and its rows, with `end` as one more."""
        rows = [self.rows[i] for i in self.written if start <= i < end]
        is_set_off = not any(self.rows[end - 1]) and any(self.rows[end + 1])
        return rows[0] != self.rows[end] and (
            any(len(row) != self._width for row in rows)
            or _reach(rows[0]) < _reach(self.rows[end])
            or len(self._over_figures(start)) > 1  # words and figures
            or (is_set_off and bool(self._figures) and len(rows) > 1)
        )

    def _fills_enough(self, row: Sequence[str]) -> bool:
        # A lone name after a blank is the header of an index and one column; a title comes first.
        usual = self._usual_fill
        return _filled(row) * 2 > usual or (usual == len(row) == 2 and not row[0])

    def _could_name_columns(self, at: int) -> bool:
        row = self.rows[at]
        names = [cell for cell in row if cell]
        if len(row) != self._width or len(set(names)) + (not row[0]) < self._usual_fill:
            return False
        if not self._figures:  # then any row could, so look no further than a few short titles
            return self._usual_fill <= 3 and at <= self.written[:10][-1]
        return not any(map(is_figure, names)) and bool(self._over_figures(at))

    def reads_as_data(self, at: int) -> bool:
        row = self.rows[at]
        below = [self.rows[i] for i in self.written if i > at and self.rows[i] != row]
        if not below or _counts_columns(row):
            return False
        if over := self._over_figures(at):
            return not over["unlike"]
        return 2 * self._recurring(at, below) > _filled(row) > 1

    def has_unnamed_message(self, header: int) -> bool:
        """Whether the rows end in a text that has no name, as those of Event Viewer do."""
        if self._width != len(self.rows[header]) + 1:
            return False
        return 2 * sum(" " in row[-1] for row in self._body) > len(self._body)

    def units_below(self, header: int) -> list[int]:
        """Rows with words where all the others have figures, and with nothing that recurs."""
        units: list[int] = []
        following = [i for i in self.written if i > header]
        for at in following[: max(0, min(_MOST_UNIT_ROWS, len(following) - _ENOUGH_ROWS))]:
            row, over = self.rows[at], self._over_figures(at)
            rest = (self.rows[i] for i in following if i > at)
            below = [other for other in rest if other != row and other != self.rows[header]]
            words = sum(_shape(cell) != "gap" for cell in row)
            is_sparse = words == 1 or _filled(row) < self._usual_fill
            only_dashes = not "".join(row).strip("-–—") and bool(self._figures)
            unlike = over["unlike"] > 1 or (over["unlike"] and is_sparse) or only_dashes
            # "1" is the unit of a ratio.
            if not unlike or over["like"] > row.count("1") * (over["unlike"] > 2):
                break
            if self._recurring(at, below[_MOST_UNIT_ROWS:] or below) > over["like"]:
                break
            units.append(at)
        return units

    def _recurring(self, at: int, below: Sequence[Sequence[str]]) -> int:
        """How many of a row's cells are found again in their own columns."""
        return sum(
            _shape(cell) != "gap" and any(other[i : i + 1] == [cell] for other in below)
            for i, cell in enumerate(self.rows[at])
        )
