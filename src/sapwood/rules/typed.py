"""What a typed condition remembers until it meets data, and errors that point into its text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sapwood.base.errors import InputError, RuleError
from sapwood.base.table import Column
from sapwood.base.words import printable
from sapwood.rules.quoting import Amount
from sapwood.rules.tree import Field

UNKNOWN_CLOCK = Field("(the clock)", Column("time"))  # of a typed term over earlier rows
_SHOWN_AROUND = 100  # characters on each side of a fault


@dataclass(frozen=True)
class Typed:
    text: str  # the whole rule
    place: str = ""  # such as "rules.txt, line 3"
    start: int = 0  # of the part that an error is about
    # Its values, where the column decides what they mean: `2 s` in a column of milliseconds, or
    # `1.10` in one of text.
    amounts: tuple[Amount, ...] = ()

    def at(self, part: str) -> "Typed":
        """Point at the next place where this stands, if there is one."""
        return replace(self, start=max(self.text.find(part, self.start), self.start))

    def error(self, cause: str) -> RuleError:
        """Give the cause, the line, and a ^ under the fault."""
        from rich.cells import cell_len

        before = self.text[: self.start].rpartition("\n")[2].lstrip()[-_SHOWN_AROUND:]
        after = self.text[self.start :].partition("\n")[0].rstrip()[:_SHOWN_AROUND]
        before, after = (printable(part.replace("\t", " ")) for part in (before, after))
        heading = printable(f"{self.place}: {cause}" if self.place else cause)
        return RuleError(f"{heading}\n  {before}{after}\n  {' ' * cell_len(before)}^")

    @contextmanager
    def pointing(self) -> Iterator[None]:
        """Show where any bad input within the block stands."""
        try:
            yield
        except RuleError:
            raise
        except InputError as error:
            raise self.error(str(error)) from None
