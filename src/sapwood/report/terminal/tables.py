"""Results on the terminal. Users' text goes in as Text, which is never read as markup."""

import io
from collections.abc import Iterable, Mapping
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from sapwood.base.words import exact, option, printable, shorten
from sapwood.report.words.schema import Guess
from sapwood.report.words.summary import Listing

_SAVED_WIDTH = 120
_EXAMPLE_WIDTH = 24


def show(parts: Iterable[RenderableType], file: IO[str] | None = None) -> None:
    """Tables wrap to the terminal, and to a fixed width in a pipe or a file. Sentences do not."""
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = _SAVED_WIDTH
    with console.capture() as captured:
        for part in parts:
            console.print(part, soft_wrap=isinstance(part, str))
    console.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def as_text(parts: Iterable[RenderableType]) -> str:
    file = io.StringIO()
    show(parts, file)
    return file.getvalue().rstrip()


def rules_table(listing: Listing) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("rule", overflow="fold")
    for heading in listing.headings:
        table.add_column(heading, justify="right", no_wrap=True)
    for line in listing.lines:
        table.add_row(
            line.number, Text(line.text), *line.figures, style=None if line.number else "dim"
        )
    return Group(table, *(Text(caution, style="yellow") for caution in listing.cautions()))


def kinds_table(guesses: Iterable[Guess], examples: Mapping[str, object]) -> Table:
    headings = ("column", "kind", "example", "may not recur", "because", "to overrule")
    table, previous = Table(*headings, box=None, pad_edge=False, header_style="bold"), None
    for name, role, tier, reason, keyword in guesses:
        # A column's second line gives its duty, such as that of the clock.
        example = None if name == previous else examples.get(name)
        shown = "" if example is None else shorten(exact(example), _EXAMPLE_WIDTH)
        overrule = keyword and option(keyword)
        cells = (name, role, shown, "yes" if tier == "tied" else "", reason, overrule)
        table.add_row(*(Text(printable(cell)) for cell in cells))
        previous = name
    return table
