"""How the input wrote a column, which SQL that runs on that same input has to know."""

from dataclasses import dataclass, field

from sapwood.base.calendars import Calendar
from sapwood.base.extract import Extract
from sapwood.base.records import converted


@dataclass(frozen=True)
class Source:
    path: tuple[str, ...] = ()  # the keys that lead to a nested field
    delimited: bool = False  # from a text file, where an empty cell is missing
    padded: bool = False  # engines load it as text, for spaces around cells or quoted numbers
    # Of those cells, the ones that had spaces around them, trimmed, if all are known.
    padded_texts: tuple[str, ...] | None = field(default=None, repr=False)
    # What was written in each row whose cell is no value of its kind, if the rows are in memory.
    strays: dict[int, str] | None = field(default=None, compare=False, repr=False)
    truths: tuple[str, ...] = ()  # how it wrote booleans, where not as true and false: ("F", "T")
    respelled: bool = False  # in a form that engines do not read, such as 1.234,5 or 31/01/24
    offsets: tuple[int, ...] = ()  # the minutes east of UTC that its times were written with
    calendar: Calendar | None = None  # its times were written with no year
    duration: bool = False  # a table holds it as seconds
    objects: bool = False  # engines load it as a list of objects, and a table holds it as JSON
    ports: bool = False  # some addresses come with a port or in brackets
    namesake: bool = False  # another column's name differs only by case
    unit: str = ""  # that its numbers are in, where the cells said so: "ms", "°C"
    enveloped: bool = False  # the first key of its path is a SIEM's wrapper around each event
    empty: bool = False  # some texts are empty, and are not missing
    empty_and_missing: bool = False  # it has both empty texts and missing values
    extract: Extract | None = None  # it is a field, taken out of another column's text
    date_and_time: tuple[str, str] | None = None  # it is these two columns, joined
    local_time_of: str | None = None  # it is that column as written, each row on its own clock

    @property
    def derived_from(self) -> tuple[str, ...]:
        """The columns that it is computed from, if the input does not have it."""
        if self.local_time_of:
            return (self.local_time_of,)
        return (self.extract.column,) if self.extract else self.date_and_time or ()

    @property
    def lacks_year(self) -> bool:
        """Its year is a placeholder, so its weekday means nothing."""
        return self.calendar is not None and not self.calendar.year_is_known


def as_source(given: object) -> Source:
    """From a source, or from a dict of some of its fields."""
    return given if isinstance(given, Source) else converted(given, Source)
