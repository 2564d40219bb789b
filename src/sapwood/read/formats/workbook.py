"""Excel workbooks, read as text so that their cells are typed as a CSV's are."""

import zipfile
from pathlib import Path

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.base.words import listing
from sapwood.read.formats.grid import text_sheet
from sapwood.read.formats.header import PREVIEW_ROWS, find_header
from sapwood.read.limits import MOST_WORKBOOK_BYTES, check_unpacked
from sapwood.read.sheet import Sheet

_DAY_ZERO = "1899-12-31 "  # Excel keeps a time of day as a moment of this day
_COVER_ROWS = 10  # one column of no more rows is a cover sheet

OTHER_SHEETS = NoteTemplate(
    Severity.INFO, "Read the sheet {title!r}, not {others}; see {--sheet}.", topic="other sheets"
)


def read_workbook(path: Path, wanted: str | int | None, skip_rows: int | None) -> Sheet:
    import fastexcel

    try:
        _check_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        seen = {}
        for title in _candidates(book.sheet_names, wanted):
            text = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            seen[title] = text
            if text.width > 1 or text.height > _COVER_ROWS:
                break
        else:
            title, text = max(seen.items(), key=lambda pair: pair[1].height)
        numbers = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is not a readable workbook, or is cut short.") from error

    grid = pl.DataFrame([_restore(*pair) for pair in zip(text, numbers, strict=True)])
    preview = grid.head(PREVIEW_ROWS + (skip_rows or 0)).fill_null("").rows()
    header = find_header(preview, skip_rows)
    if wanted is None and len(book.sheet_names) > 1:
        others = listing(repr(other) for other in book.sheet_names if other != title)
        header.notes.append(OTHER_SHEETS(title=title, others=others))
    start = header.first_data_row
    sheet = text_sheet(header.names, grid[start:], header.notes, preview[:start])
    return sheet.without(sheet.padding)


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        check_unpacked(path.name, path.stat().st_size, unpacked)
        if unpacked > MOST_WORKBOOK_BYTES:
            raise InputError(
                f"{path.name} unpacks to over the limit of {MOST_WORKBOOK_BYTES >> 30} GB "
                "for a workbook. Save it as CSV."
            )


def _candidates(titles: list[str], wanted: str | int | None) -> list[str]:
    if wanted is None:
        return titles
    if wanted in titles:
        return [str(wanted)]
    if str(wanted).isdecimal() and int(wanted) < len(titles):
        return [titles[int(wanted)]]
    raise InputError(f"There is no sheet {wanted!r}. The sheets are {listing(map(repr, titles))}.")


def _restore(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The reader rounds to nine decimals when it makes text; put the lost digits back."""
    lost = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(lost, text).str.strip_prefix(_DAY_ZERO)
