"""One test of one term, in the user's own columns and units."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import Code, as_names, as_tuple
from sapwood.base.source import Source, as_source
from sapwood.base.table import Column, Kind
from sapwood.base.words import exact
from sapwood.rules import alphabet  # noqa: F401  (it registers its test)
from sapwood.rules.quoting import Amount, name_text
from sapwood.rules.statistics import Statistic
from sapwood.rules.terms import TERMS, ContextTerm, lower_term
from sapwood.rules.tests import TESTS, Containment
from sapwood.rules.tree import Field, Predicate
from sapwood.rules.typed import UNKNOWN_CLOCK, Typed
from sapwood.rules.window import Window, as_span

if TYPE_CHECKING:
    from sapwood.rules.rule import PlainRule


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
    _typed: Typed | None = field(compare=False)  # until it is settled against data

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
        where: Any = None,
        _window: Window | None = None,
        _typed: Typed | None = None,
    ) -> None:
        require_choice("term", term, TERMS)
        require_choice("op", op, TESTS)
        names, value, needed = as_names(columns), TESTS[op].checked(value), TERMS[term].operands
        if isinstance(context := TERMS[term], ContextTerm):
            _window = _window or _window_by_hand(context.statistic, names, per, window, time, where)
            needed, kind = int(context.statistic.takes_column), _window.column.kind
        elif (per, window, time, where) != (None, None, None, None):
            raise InputError(f"The term {term!r} takes no per, window, time or where.")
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
            _typed=_typed,
        )

    @property
    def per(self) -> str | None:
        """The column that names the entity whose earlier rows the term looks at."""
        return self._window.per.name if self._window and self._window.per else None

    @property
    def window(self) -> timedelta | None:
        """How far back the term looks, if it goes by time."""
        return self._window.span if self._window else None

    @property
    def where(self) -> "PlainRule | None":
        """The rule that a row must match to be counted, if the term counts only some rows."""
        return _as_rule(self._window.where) if self._window and self._window.where else None

    def __str__(self) -> str:
        if self._window and self.kind == "boolean" and self.value and len(self.value) == 1:
            holds = self.value[0] == (self.op == "in")
            return quoted_term(self) if holds else f"not {quoted_term(self)}"
        return f"{quoted_term(self)} {TESTS[self.op].text(TERMS[self.term], shown_value(self))}"

    def __repr__(self) -> str:
        return f"Condition({self})"


def window_of(condition: Condition) -> Window | None:
    """The definition of its term, if that looks at earlier rows."""
    return condition._window


def windows_of(*conditions: Condition) -> list[Window]:
    """List the window of each condition that has one."""
    return [condition._window for condition in conditions if condition._window]


def typed_of(condition: Condition) -> Typed | None:
    """Where it was typed, if it has not yet been settled."""
    return condition._typed


def on_window(window: Window, op: str, value: Any = None) -> Condition:
    names = [window.of.name] if window.of else []
    return Condition(names, op, value, term=window.statistic.value, _window=window)


def tested_columns(*conditions: Condition) -> tuple[str, ...]:
    """The columns that a table must have to be tested. A window is one, under its own name."""
    each = ([c._window.name] if c._window else c.columns for c in conditions)
    return tuple(dict.fromkeys(name for names in each for name in names))


def fields_read(*conditions: Condition) -> list[Field]:
    """The columns that the data must have: those tested, or those that a window is made of."""
    fields: list[Field] = []
    for condition in conditions:
        if condition._window:
            fields += condition._window.operands
        else:
            fields += map(Field, condition.columns, storage(condition))
    return fields


def columns_read(*conditions: Condition) -> list[str]:
    """Name those columns, each once. The clock of a typed term has no name yet."""
    known = (field for field in fields_read(*conditions) if field != UNKNOWN_CLOCK)
    return list(dict.fromkeys(field.name for field in known))


def quoted_term(condition: Condition) -> str:
    """Write its term as a rule does, with quotes around any name that needs them."""
    names = list(map(name_text, condition.columns))
    return condition._window.name if condition._window else TERMS[condition.term].text(names)


def term_text(condition: Condition) -> str:
    """Write its term for a sentence or an axis, where a name needs no quotes."""
    window = condition._window
    return window.name if window else TERMS[condition.term].text(condition.columns)


def storage(condition: Condition) -> list[Column]:
    return [
        Column(condition.kind, codes, condition.zone, source)
        for codes, source in zip(condition.missing, condition.sources, strict=True)
    ]


def shown_value(condition: Condition) -> Any:
    """Give the value as it prints. A midnight on the column's own clock is just its date."""
    value, typed, unit = condition.value, condition._typed, unit_of(condition)
    if isinstance(value, datetime) and value.tzinfo and condition.zone:
        local = value.astimezone(ZoneInfo(condition.zone))
        return local.date() if local.time() == datetime.min.time() else value
    amounts = typed.amounts if typed else ()
    if unit and condition.kind == "number":
        amounts = tuple(Amount(exact(n) + unit, n, unit.strip()) for n in as_tuple(value))
    if not amounts:
        return value
    return amounts if isinstance(value, tuple) else amounts[0]


def unit_of(condition: Condition) -> str:
    """What follows the value: a duration is in seconds, which nothing else would show."""
    if condition.value is None:
        return ""
    if condition._window:
        return condition._window.statistic.unit
    if condition.term == "column" and condition.sources[0].unit:
        return f" {condition.sources[0].unit}"
    is_timed = all(source.duration for source in condition.sources)
    return " s" if is_timed and condition.term in ("column", "difference") else ""


def lower(condition: Condition) -> Predicate:
    tested = condition._window or lower_term(condition.term, condition.columns, storage(condition))
    return TESTS[condition.op].lower(tested, condition.value)


def _window_by_hand(
    statistic: Statistic,
    names: Sequence[str],
    per: str | None,
    span: object,
    time: str | None,
    where: object,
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
        where=() if where is None else _as_rule(where).conditions,
    )


def _as_rule(given: Any) -> "PlainRule":
    """Make a public `Rule` from one, from its text, or from one or more conditions."""
    # Callers expect the class that has `matches`. It stands above this module, so it is looked up.
    public: type[PlainRule] = import_module("sapwood").Rule
    return public([given] if isinstance(given, Condition) else getattr(given, "conditions", given))


def kinds_for(term: str, op: str, value: Any) -> list[Kind]:
    """List the kinds of column that can take this test, the likeliest first."""
    test, tested = TESTS[op], TERMS[term]
    value = test.checked(value)
    return [kind for kind in tested.kinds if test.accepts(tested.gives(kind), value)]


def _checked_kind(name: str, op: str, value: Any, kind: Kind | None) -> Kind:
    allowed = kinds_for(name, op, value)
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
