"""Which columns a study keeps, and which of those its rules may use."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sapwood.base.errors import InputError
from sapwood.base.options import Options, as_names
from sapwood.derive.fields.leaks import giving_away
from sapwood.detect.expression import parse_flag
from sapwood.engines.population import Population
from sapwood.features.feature import Feature
from sapwood.prepare.deriving import lines_of
from sapwood.prepare.request import Purpose, Request
from sapwood.rules.rule import windows_in
from sapwood.schema.roles import Flaw, Role
from sapwood.schema.schema import Schema, decide_schema

_SPLIT = "split into fields"


def without_ignored(rows: Population, request: Request) -> Population:
    """An ignored column goes altogether, so that nothing can leak it."""
    options, aside = request.options, request.aside
    needed = {options["split_by"], options["time"], *as_names(options["per"])}
    needed |= {name for rule in request.saved.rules for name in rule.columns}
    kept = [name for name in rows.columns if aside.get(name) != Role.IGNORED or name in needed]
    counts = {name for name in aside if aside[name] in (Role.LABEL, Role.WEIGHT)} - {
        options["group"]
    }
    return rows.only(kept, unsampled=counts - needed)


def schema_for(rows: Population, request: Request, names: Sequence[str]) -> Schema:
    """`names` are all the data's columns, the ignored ones too."""
    if not (count := int(rows.totals.sum())):
        raise InputError("The data has no rows.")
    options, table = request.options, rows.glance()
    windows = {window.name for window in windows_in(request.saved.rules)}
    table = table.select(name for name in table.columns if name not in windows)
    aside = dict.fromkeys(lines_of(table.columns).values(), _SPLIT) | request.aside
    for name in as_names(options["keep"]):
        aside = {n: role for n, role in aside.items() if (n, role) != (name, _SPLIT)}

    def assigned(options: Options) -> Schema:
        return decide_schema(
            table,
            options,
            aside,
            sampled_from=count,
            all_normal=request.purpose is Purpose.BASELINE,
            guess_codes=request.purpose is not Purpose.FOREST,
        )

    schema = assigned(options)
    # Text that repeats in the whole can look all different in a sample.
    doubtful = [name for name, flaw in schema.left_out.items() if flaw == Flaw.UNIQUE_IDENTIFIERS]
    if doubtful and table.height < count:
        shares = zip(doubtful, rows.distinct_shares(doubtful), strict=True)
        if repeating := [name for name, share in shares if share < 0.5]:
            schema = assigned(options | {"keep": (*as_names(options["keep"]), *repeating)})
    kinds = {
        name: schema.kinds.get(name) or str(aside[name]) for name in names if name not in windows
    }
    flagging = [name for name in aside if aside[name] in (Role.LABEL, Role.SCORE)]
    if options["flag"] is not None:
        flagging += parse_flag(options["flag"], names).names
    leaking = {*flagging, *giving_away(table, [name for name in flagging if name in table.cells])}
    return _without(replace(schema, kinds=kinds), leaking - request.aside.keys())


def _without(schema: Schema, names: Collection[str]) -> Schema:
    """The columns that say which rows are anomalies stay out of rules. A clock stays the clock."""
    if not names:
        return schema

    def others(features: list[Feature]) -> list[Feature]:
        return [feature for feature in features if feature.names[0] not in names]

    keys = tuple(key for key in schema.who_and_when.keys if key.name not in names)
    schema = replace(
        schema,
        features=others(schema.features),
        patterns=others(schema.patterns),
        dates=others(schema.dates),
        codes=others(schema.codes),
        who_and_when=replace(schema.who_and_when, keys=keys),
        kinds=schema.kinds | dict.fromkeys(names, Role.FLAG.value),
    )
    if not (schema.features or schema.patterns or schema.dates):
        raise InputError(
            "No column is left to explain the rows with, besides those that flag them."
        )
    return schema
