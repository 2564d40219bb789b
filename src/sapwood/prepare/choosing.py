"""Which columns a study keeps, and which of those its rules may use."""

from collections.abc import Sequence
from dataclasses import replace

from sapwood.base.errors import InputError
from sapwood.base.options import as_names
from sapwood.base.table import Table
from sapwood.derive.fields.leaks import giving_away
from sapwood.detect.expression import parse_flag
from sapwood.engines.population import Population
from sapwood.prepare.deriving import lines_of
from sapwood.prepare.request import Purpose, Request
from sapwood.rules.rule import windows_in
from sapwood.schema.facts import Glance
from sapwood.schema.roles import Flaw, Role, as_told
from sapwood.schema.schema import Schema, decide_schema


def without_ignored(rows: Population, request: Request) -> Population:
    """An ignored column goes altogether, so that nothing can leak it."""
    options, aside = request.options, request.aside
    needed = {options["split_by"], options["time"], options["event"], *as_names(options["per"])}
    needed |= {name for rule in request.saved.rules for name in rule.columns}
    kept = [name for name in rows.columns if aside.get(name) != Role.IGNORED or name in needed]
    counts = {name for name in aside if aside[name] in (Role.LABEL, Role.WEIGHT)} - {
        options["group"]
    }
    return rows.only(kept, unsampled=counts - needed)


def schema_for(rows: Population, request: Request, names: Sequence[str]) -> Schema:
    """Decide the schema. `names` are all the data's columns, the ignored ones too."""
    if not (count := int(rows.totals.sum())):
        raise InputError("The data has no rows.")
    windows = {window.name for window in windows_in(request.saved.rules)}
    names = [name for name in names if name not in windows]
    table = rows.glance().select(name for name in rows.glance().columns if name not in windows)

    def repeats(name: str) -> bool:
        """Text that repeats in the whole can look all different in a sample."""
        return table.height < count and 2 * rows.distinct_shares([name])[0] < 1

    aside, sample = _set_aside(table, request, names), rows.sample()
    schema = decide_schema(
        Glance(table, count, sample.table, sample.flags, repeats),
        request.options,
        aside,
        all_normal=request.purpose is Purpose.BASELINE,
        guess_codes=request.purpose is not Purpose.FOREST,
    )
    decisions = {name: schema.decisions.get(name) or as_told(aside[name]) for name in names}
    return replace(schema, decisions=decisions)


def _set_aside(table: Table, request: Request, names: Sequence[str]) -> dict[str, Role | Flaw]:
    """List the columns that no rule may test, whatever their values, each with its role."""
    options, told = request.options, request.aside
    flagging = [name for name in told if told[name] in (Role.LABEL, Role.SCORE)]
    if options["flag"] is not None:
        flagging += parse_flag(options["flag"], names).names
    flagging += giving_away(table, [name for name in flagging if name in table.cells])
    split = set(lines_of(table.columns).values()) - set(as_names(options["keep"]))
    secrets = [name for name, cells in table.cells.items() if request.guard.is_secret(name, cells)]
    return {
        **dict.fromkeys(split, Role.SPLIT),
        **dict.fromkeys(secrets, Flaw.SECRETS),
        **dict.fromkeys(flagging, Role.FLAG),
        **told,
    }
