"""Who and when a table's rows are about. Terms, evidence, hold-outs and incidents all go by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import Options, as_names
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.features import clock, naming
from sapwood.features.feature import Feature
from sapwood.features.strings import are_codes
from sapwood.rules.addresses import parse_addresses
from sapwood.rules.tree import Field

_JUDGED_ROWS = 100_000
_JUDGED_VALUES = 300
_GLANCE = 5_000  # rows
_FEWEST_ENTITIES = 5  # unless the column's name or its addresses say that they are entities
_MANY_NAMES = 30  # fewer words are more likely kinds than entities
_ROWS_EACH = 4  # on average, where only the values suggest entities
_LONG_NUMBER = 10**6  # as a card's or an account's is

_ACTORS = {
    *("user", "username", "account", "acct", "customer", "client", "card", "cc", "pan", "member"),
    *("actor", "principal", "caller", "sender", "employee", "patient", "subscriber", "player"),
}
_THINGS = naming.ENTITY | {
    *("merchant", "shop", "store", "site", "station", "tenant", "pod", "container", "instance"),
    *("vehicle", "meter", "asset", "entity", "workstation", "recipient", "ip", "address", "mac"),
}
_SHORT_LIVED = {"pid", "session", "uid", "guid", "uuid"}
_KINDS = {
    *("event", "type", "status", "category", "class", "rule", "error", "version", "level"),
    *("code", "flags", "history", "payload", "method", "action"),
}
_SUFFIXES = {"id", "name", "no", "num", "number", "key", "arn"}


class _Sign(IntEnum):
    """Why a column is taken for a key, from the best reason to the weakest."""

    SOURCE_ADDRESS = auto()
    ACTOR = auto()
    THING = auto()
    ID = auto()
    CODE = auto()
    MANY_NAMES = auto()
    USUAL_VALUES = auto()


@dataclass(frozen=True)
class WhoAndWhen:
    clock: Field | None = None  # times, Unix times, or a number of seconds or of steps
    keys: tuple[Field, ...] = ()  # columns whose values are entities, the likeliest first
    in_steps: bool = False  # the clock's numbers are not seconds
    keys_are_told: bool = False  # by `per=`


def find_who_and_when(table: Table, columns: Sequence[Feature], options: Options) -> WhoAndWhen:
    """From the values alone, with no labels. `time=` and `per=` overrule what is found."""
    typed = table.columns | {feature.names[0]: feature.columns[0] for feature in columns}
    amounts = as_names(options["numeric"])
    usable = table.select(feature.names[0] for feature in columns)
    told_time, told_keys = options["time"], tuple(dict.fromkeys(as_names(options["per"])))
    require_columns(filter(None, (told_time, *told_keys)), table.cells)
    _check_told(table, told_time, told_keys, options)

    declared = {*as_names(options["categorical"]), *as_names(options["text"]), *told_keys}
    time = told_time or clock.find_clock(
        usable.select(n for n in usable.cells if n not in declared and n not in amounts)
    )
    others = (n for n in usable.cells if n != time and n not in amounts)
    candidates = usable.select(n for n in others if typed[n].kind in ("text", "number"))
    keys = tuple(Field(name, typed[name]) for name in told_keys or _find_keys(candidates))
    if time is None:
        return WhoAndWhen(None, keys, keys_are_told=bool(told_keys))
    column, values = typed[time], table.cells[time]
    if column.kind == "number":
        column = replace(column, kind=clock.epoch_kind(values) or "number")
    in_steps = column.kind == "number" and clock.counts_steps(time, values)
    return WhoAndWhen(Field(time, column), keys, in_steps, bool(told_keys))


def _check_told(table: Table, time: str | None, keys: Sequence[str], options: Options) -> None:
    flagging = [given for given in (options["labels"], options["scores"]) if isinstance(given, str)]
    for keyword, name in [("time", time), *(("per", key) for key in keys)]:
        if name in flagging:
            raise InputError(f"{name!r} marks the anomalies, so it cannot be in {option(keyword)}.")
    if time is not None:
        values = table.cells[time]
        if not values.count() or not (
            values.dtype.is_numeric() or values.dtype in (pl.Datetime, pl.Date)
        ):
            raise InputError(
                f"{option('time')} needs times with their dates, Unix times or a number of "
                f"seconds, and {time!r} has none."
            )
    for key in keys:
        if key == time or table.columns[key].kind not in ("text", "number", "boolean"):
            raise InputError(
                f"{option('per')} needs names, numbers or addresses that say who a row is about, "
                f"and {key!r} holds {'the time' if key == time else 'none'}."
            )


def _find_keys(table: Table) -> list[str]:
    """The likeliest first. Of two that name the same entities, as a host and its address, one."""
    step = table.height // _JUDGED_ROWS + 1
    judged = {name: values.gather_every(step) for name, values in table.cells.items()}
    ranked = []
    for name, values in judged.items():
        if sign := _sign_of_key(name, values.drop_nulls()) or _sign_in_other_columns(name, judged):
            entities = values.drop_nulls().n_unique()
            ranked.append((entities < _FEWEST_ENTITIES, sign, -entities, name))
    keys: list[str] = []
    for *_, name in sorted(ranked):
        if not any(_same_entities(judged[name], judged[key]) for key in keys):
            keys.append(name)
    return keys


def _sign_of_key(name: str, values: pl.Series) -> _Sign | None:
    """None if the column is no key. `values` has none that are missing."""
    words = naming.name_words(name)
    subject = next((word for word in reversed(words) if word not in _SUFFIXES), "")
    is_named = subject in _ACTORS or subject in _THINGS
    is_id = naming.ends_in(name, {"id", "key"})
    if naming.mentions(name, naming.AMOUNT | naming.PORT):
        return None
    if values.dtype != pl.String and not _could_be_ids(name, values, named=is_named or is_id):
        return None
    counts = values.unique_counts()
    if not 1 < len(counts) < 0.95 * len(values):
        return None
    distinct = values.unique().sort().gather_every(len(counts) // _JUDGED_VALUES + 1)
    if values.dtype == pl.String and parse_addresses(distinct).count() >= 0.8 * len(distinct):
        is_target = naming.mentions(name, {"dst", "dest", "destination", "resp", "server", "d"})
        return _Sign.THING if is_target else _Sign.SOURCE_ADDRESS
    if is_named and subject not in _SHORT_LIVED:
        return _Sign.ACTOR if subject in _ACTORS else _Sign.THING
    if (
        naming.mentions(name, _KINDS)
        or not _FEWEST_ENTITIES <= len(counts) <= len(values) / _ROWS_EACH
    ):
        return None
    if is_named or is_id or values.dtype != pl.String:
        return _Sign.ID
    # Paths, messages and bands such as "26 to 30" recur too, but are nobody's name.
    if distinct.str.contains(r"[\s/<>]").sum() > 0.1 * len(distinct):
        return None
    if len(counts) >= 2 * _FEWEST_ENTITIES and are_codes(distinct):
        return _Sign.CODE
    is_even = counts.to_numpy().max() <= 0.2 * len(values)
    return _Sign.MANY_NAMES if is_even and len(counts) >= _MANY_NAMES else None


def _sign_in_other_columns(name: str, cells: dict[str, pl.Series]) -> _Sign | None:
    """Whole numbers whose rows each have usual values of their own, unlike the next number's."""
    ids = cells[name].head(_GLANCE)
    if not ids.dtype.is_integer() or naming.mentions(name, naming.AMOUNT | naming.PORT | _KINDS):
        return None
    if not 2 * _FEWEST_ENTITIES <= ids.n_unique() <= len(ids) / _ROWS_EACH:
        return None
    readings = [cells[other] for other in sorted(cells) if cells[other].dtype.is_float()][:8]
    if len(readings) < 2:
        return None
    ranks = pl.DataFrame({str(at): v.head(_GLANCE).rank() for at, v in enumerate(readings)})
    usual = ranks.group_by(ids.alias("id")).mean().sort("id").drop("id")
    # Squared steps from one number's usual value to the next's, beside the variance of all rows.
    steps = usual.select(pl.all().diff().pow(2).median()).to_numpy()[0]
    is_rough = steps > 0.4 * ranks.var().to_numpy()[0]
    return _Sign.USUAL_VALUES if 2 * is_rough.sum() > len(readings) else None


def _could_be_ids(name: str, numbers: pl.Series, *, named: bool) -> bool:
    """Whole numbers that are named as entities, or are all long. `sensor_1` holds readings."""
    if not len(numbers) or (numbers.dtype.is_float() and not (numbers == numbers.floor()).all()):
        return False
    least = -1 if named and not name[-1:].isdigit() else _LONG_NUMBER
    return bool((numbers.cast(pl.Float64) >= least).all())


def _same_entities(one: pl.Series, other: pl.Series) -> bool:
    pairs = pl.DataFrame({"one": one, "other": other}).n_unique()
    return pairs == one.n_unique() == other.n_unique()
