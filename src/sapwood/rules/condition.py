"""One test of one term, in the user's own columns and units."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from typing import Any, Literal, TypeAlias, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import Code, as_names, as_tuple
from sapwood.base.words import exact, printable
from sapwood.table.table import TICKS_PER_SECOND, Column, Kind
from sapwood.table.terms import PAIR_SIGNS, TIME_PARTS, WEEKDAYS, Term, term_text

Op: TypeAlias = Literal[">", ">=", "<", "<=", "in", "not in", "is missing", "is present"]

BOUNDS = (">", ">=", "<", "<=")
LISTS = ("in", "not in")
_TERMS, _OPS, _KINDS = get_args(Term), get_args(Op), get_args(Kind)
_SHOWN_VALUES = 8
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,{}"]| and ')


@dataclass(frozen=True, repr=False, init=False)
class Condition:
    """A test such as `amount > 220`. A missing value fails every test but `is missing`.

    >>> Condition("amount", ">", 220)
    Condition(amount > 220)
    >>> Condition(("torque", "wear"), ">", 11000, term="product")
    Condition(torque × wear > 11000)
    """

    columns: tuple[str, ...]
    op: Op
    value: Any
    _: KW_ONLY
    term: Term
    kind: Kind
    missing: tuple[tuple[Code, ...], ...]
    zone: str | None

    def __init__(
        self,
        columns: str | Sequence[str],
        op: Op,
        value: Any = None,
        *,
        term: Term = "column",
        kind: Kind | None = None,
        missing: Sequence[Sequence[Code]] = (),
        zone: str | None = None,
    ) -> None:
        require_choice("term", term, _TERMS)
        require_choice("op", op, _OPS)
        names, value = as_names(columns), _checked_value(op, value)
        needed = 2 if term in PAIR_SIGNS else 1
        if len(names) != needed:
            raise InputError(f"The term {term!r} takes {needed} of the columns; got {list(names)}.")
        vars(self).update(
            columns=names,
            op=op,
            value=value,
            term=term,
            kind=_checked_kind(term, op, value, kind),
            missing=_checked_codes(missing, needed),
            zone=_checked_zone(zone),
        )

    def __str__(self) -> str:
        term = term_text(self.term, self.columns)
        if self.op in BOUNDS:
            return printable(f"{term} {self.op} {exact(self.value)}")
        if self.op not in LISTS:
            return printable(f"{term} {self.op}")
        shown = [value_text(self.term, value) for value in self.value]
        if len(shown) == 1:
            return printable(f"{term} {'=' if self.op == 'in' else '!='} {shown[0]}")
        if len(shown) > _SHOWN_VALUES:
            shown[5:] = [f"… {len(shown) - 5:,} more"]
        return printable(f"{term} {self.op} {{{', '.join(shown)}}}")

    def __repr__(self) -> str:
        return f"Condition({self})"


def storage(condition: Condition) -> list[Column]:
    return [Column(condition.kind, codes, condition.zone) for codes in condition.missing]


def value_text(term: Term, value: object) -> str:
    if term == "weekday" and value in WEEKDAYS:
        return WEEKDAYS[value]
    if isinstance(value, str) and _NEEDS_QUOTES.search(value):
        return json.dumps(value, ensure_ascii=False)
    return exact(value)


def _kind_of_value(value: object) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        if not abs(value) <= sys.float_info.max:
            raise InputError(f"A condition's number must be finite; got {value}.")
        return "number"
    return "text" if isinstance(value, str) else "time" if isinstance(value, datetime) else "other"


def _checked_value(op: Op, value: Any) -> Any:
    if op in BOUNDS:
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime.combine(value, datetime.min.time())
        value = value.item() if getattr(value, "shape", None) == () else value
        if _kind_of_value(value) not in ("number", "time"):
            raise InputError(f"{op!r} takes a number or a datetime; got {value!r}.")
        return value
    if op not in LISTS:
        if value is not None:
            raise InputError(f"{op!r} takes no value; got {value!r}.")
        return None
    values = as_tuple(value)
    if set(map(_kind_of_value, values)) not in ({"number"}, {"text"}, {"boolean"}):
        raise InputError(f"{op!r} takes one or more numbers, texts or booleans; got {value!r}.")
    return tuple(sorted(set(values)))


def _checked_kind(term: Term, op: Op, value: Any, kind: Kind | None) -> Kind:
    compared = _kind_of_value(value[0] if op in LISTS else value)
    if term == "column":
        allowed: Sequence[Kind] = ["other", *_KINDS] if value is None else [compared]
        allowed = [*allowed, *TICKS_PER_SECOND] if compared == "number" else allowed  # type: ignore[list-item]
    elif value is not None and compared != "number":
        raise InputError(f"The term {term!r} is compared with numbers; got {value!r}.")
    else:
        allowed = ["time", *TICKS_PER_SECOND] if term in TIME_PARTS else ["number"]  # type: ignore[list-item]
    if kind is not None:
        require_choice(f"For the value {value!r}, kind", kind, dict.fromkeys(allowed))
    return kind or allowed[0]


def _checked_codes(missing: Sequence[Sequence[Code]], columns: int) -> tuple[tuple[Code, ...], ...]:
    codes = tuple(as_tuple(given) for given in as_tuple(missing)) or ((),) * columns
    flat = [code for given in codes for code in given]
    if len(codes) != columns or not all(isinstance(code, str | int | float) for code in flat):
        raise InputError(f"missing takes one list of codes for each column; got {missing!r}.")
    return codes


def _checked_zone(zone: str | None) -> str | None:
    try:
        return None if zone is None else ZoneInfo(zone).key
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError) as error:
        raise InputError(f"{zone!r} is not a time zone such as 'Europe/Prague'.") from error
