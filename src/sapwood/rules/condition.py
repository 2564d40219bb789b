"""One test of one term, in the user's own columns and units."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import Code, as_names, as_tuple
from sapwood.base.source import Source, as_source
from sapwood.base.table import Column, Kind
from sapwood.base.words import printable
from sapwood.rules import alphabet  # noqa: F401  (it registers its test)
from sapwood.rules.terms import TERMS, ContextTerm, lower_term
from sapwood.rules.tests import TESTS, Containment
from sapwood.rules.tree import Field, Predicate
from sapwood.rules.window import Statistic, Window, as_span


@dataclass(frozen=True, repr=False, init=False)
class Condition:
    """A test such as `amount > 220`. A missing value fails every test but `is missing`.

    >>> Condition("amount", ">", 220)
    Condition(amount > 220)
    >>> Condition(("torque", "wear"), ">", 11000, term="product")
    Condition(torque × wear > 11000)
    >>> Condition("port", ">=", 10, term="distinct", per="ip", window="1h", time="ts")
    Condition(distinct(port per ip, 1h) >= 10)
    """

    columns: tuple[str, ...]
    op: str
    value: Any
    _: KW_ONLY
    term: str
    kind: Kind
    missing: tuple[tuple[Code, ...], ...]
    zone: str | None
    sources: tuple[Source, ...] = field(compare=False)
    _window: Window | None

    def __init__(
        self,
        columns: str | Sequence[str],
        op: str,
        value: Any = None,
        *,
        term: str = "column",
        kind: Kind | None = None,
        missing: Sequence[Sequence[Code]] = (),
        zone: str | None = None,
        sources: Sequence[Source | dict[str, Any]] = (),
        per: str | None = None,
        window: str | timedelta | None = None,
        time: str | None = None,
        _window: Window | None = None,
    ) -> None:
        require_choice("term", term, TERMS)
        require_choice("op", op, TESTS)
        names, value, needed = as_names(columns), TESTS[op].checked(value), TERMS[term].operands
        if isinstance(context := TERMS[term], ContextTerm):
            _window = _window or _window_by_hand(context.statistic, names, per, window, time)
            needed, kind = int(context.statistic.takes_column), _window.column.kind
        elif (per, window, time) != (None, None, None):
            raise InputError(f"The term {term!r} takes no per, window or time.")
        if len(names) != needed:
            raise InputError(f"The term {term!r} takes {needed} of the columns; got {list(names)}.")
        if op in Containment.ops and kind != "list" and "" in value:
            raise InputError(f"{op!r} cannot take an empty text, which every text has.")
        vars(self).update(
            columns=names,
            op=op,
            value=value,
            term=term,
            kind=_checked_kind(term, op, value, kind),
            missing=_checked_codes(missing, needed),
            zone=_checked_zone(zone),
            sources=_checked_sources(sources, needed),
            _window=_window,
        )

    @property
    def per(self) -> str | None:
        """The column that names the entity whose earlier rows the term looks at."""
        return self._window.per.name if self._window and self._window.per else None

    @property
    def window(self) -> timedelta | None:
        """How far back the term looks, if it goes by time."""
        return self._window.span if self._window else None

    def __str__(self) -> str:
        term = TERMS[self.term]
        if self._window and self.kind == "boolean" and self.value and len(self.value) == 1:
            holds = self.value[0] == (self.op == "in")
            return printable("not " * (not holds) + term_text(self))
        test = TESTS[self.op].text(term, shown_value(self))
        return printable(f"{term_text(self)} {test}{unit_of(self)}")

    def __repr__(self) -> str:
        return f"Condition({self})"


def window_of(condition: Condition) -> Window | None:
    """The definition of its term, if that looks at earlier rows."""
    return condition._window


def on_window(window: Window, op: str, value: Any = None) -> Condition:
    names = [window.of.name] if window.of else []
    return Condition(names, op, value, term=window.statistic.value, _window=window)


def tested_columns(*conditions: Condition) -> tuple[str, ...]:
    """The columns that a table must have to be tested. A window is one, under its own name."""
    each = ([c._window.name] if c._window else c.columns for c in conditions)
    return tuple(dict.fromkeys(name for names in each for name in names))


def fields_read(condition: Condition) -> list[Field]:
    """The columns that the data must have: those tested, or those that its window is made of."""
    if condition._window:
        return condition._window.operands
    return list(map(Field, condition.columns, storage(condition)))


def term_text(condition: Condition) -> str:
    window = condition._window
    return window.name if window else TERMS[condition.term].text(condition.columns)


def storage(condition: Condition) -> list[Column]:
    return [
        Column(condition.kind, codes, condition.zone, source)
        for codes, source in zip(condition.missing, condition.sources, strict=True)
    ]


def shown_value(condition: Condition) -> Any:
    """A midnight on the column's own clock is shown as just its date."""
    if isinstance(condition.value, datetime) and condition.value.tzinfo and condition.zone:
        local = condition.value.astimezone(ZoneInfo(condition.zone))
        if local.time() == datetime.min.time():
            return local.date()
    return condition.value


def unit_of(condition: Condition) -> str:
    """What follows the value: a duration is in seconds, which nothing else would show."""
    if condition._window:
        is_gap = condition.term == Statistic.SINCE_PREVIOUS and condition.value is not None
        return " s" if is_gap else ""
    if condition.term == "column" and condition.value is not None and condition.sources[0].unit:
        return f" {condition.sources[0].unit}"
    timed = all(source.duration for source in condition.sources) and condition.value is not None
    return " s" if timed and condition.term in ("column", "difference") else ""


def lower(condition: Condition) -> Predicate:
    tested = condition._window or lower_term(condition.term, condition.columns, storage(condition))
    return TESTS[condition.op].lower(tested, condition.value)


def _window_by_hand(
    statistic: Statistic, names: Sequence[str], per: str | None, span: object, time: str | None
) -> Window:
    """How a key or a counted column is stored is left for the data to say."""
    if time is None:
        raise InputError(f"The term {statistic.value!r} needs time=, the column of times.")
    operand = Column("number" if statistic.takes_number else "other")
    return Window(
        statistic,
        Field(names[0], operand) if names else None,
        None if per is None else Field(str(per), Column("other")),
        Field(str(time), Column("time")),
        None if span is None else as_span(span),
    )


def _checked_kind(name: str, op: str, value: Any, kind: Kind | None) -> Kind:
    term = TERMS[name]
    allowed = [kind for kind in term.kinds if TESTS[op].accepts(term.gives(kind), value)]
    if not allowed:
        takes = "cannot take this test" if name == "column" else "is compared with numbers"
        raise InputError(f"The term {name!r} {takes}; got {op!r} {value!r}.")
    if kind is not None:
        require_choice(f"For the value {value!r}, kind", kind, dict.fromkeys(allowed))
    return kind or allowed[0]


def _checked_codes(missing: Sequence[Sequence[Code]], columns: int) -> tuple[tuple[Code, ...], ...]:
    codes = tuple(as_tuple(given) for given in as_tuple(missing)) or ((),) * columns
    flat = [code for given in codes for code in given]
    if len(codes) != columns or not all(isinstance(code, str | int | float) for code in flat):
        raise InputError(f"missing takes one list of codes for each column; got {missing!r}.")
    return codes


def _checked_sources(sources: Sequence[object], columns: int) -> tuple[Source, ...]:
    if len(sources) not in (0, columns):
        raise InputError(f"sources takes one entry for each column; got {sources!r}.")
    return tuple(map(as_source, sources)) or (Source(),) * columns


def _checked_zone(zone: str | None) -> str | None:
    try:
        return None if zone is None else ZoneInfo(zone).key
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError) as error:
        raise InputError(f"{zone!r} is not a time zone such as 'Europe/Prague'.") from error
