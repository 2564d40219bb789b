"""Which rows of new data existing rules match."""

from typing import Any

import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import require_columns, warn_caller
from sapwood.base.notes import Note, worded
from sapwood.base.options import DEFAULTS, Options
from sapwood.engines.lazy import first_cells, is_lazy, with_marks
from sapwood.engines.loading import load, load_whole
from sapwood.monitor.new_rows import NewRows, after_settling, open_new, without_alternatives
from sapwood.prepare.as_before import news_in, refuse_own_history
from sapwood.prepare.settling import settled
from sapwood.read.frames import with_columns
from sapwood.rules.rule import are_typed, conditions_in, windows_in
from sapwood.rules.rule_set import PlainRuleSet


def predict(saved: PlainRuleSet, data: Any, options: Options) -> Ints:
    """For each row, the number of the first rule that it matches, or 0."""
    return _open_whole(saved, data, options).first_rules()


def apply_rules(saved: PlainRuleSet, data: Any, options: Options) -> Any:
    """Mark each row with the rules that it matches, in a frame of the data's own kind."""
    if is_lazy(data):
        return _apply_lazily(saved, data, options)
    new = _open_whole(saved, data, options)
    marked, sheet = pl.concat(new.marked(typed=True)), new.loaded.sheet
    return marked if sheet.native is None else with_columns(sheet, marked[:, -2:])


def _apply_lazily(saved: PlainRuleSet, frame: Any, options: Options) -> Any:
    if are_typed(saved.rules):
        saved = settled(saved, load(frame, options), options, notes := list[Note]())
        options = after_settling(options)
        warn_caller(worded(notes))
    if _are_derived(saved):
        new = _open_and_warn(saved, frame, options)
        return new.population.marked(new.saved.rules, new.names)
    head = _open_and_warn(saved, _head(saved, frame), DEFAULTS)
    return with_marks(frame, head.saved.rules)


def _are_derived(saved: PlainRuleSet) -> bool:
    """Whether they need more than one SQL expression on the caller's own rows."""
    rules = without_alternatives(saved).rules
    sources = (source for condition in conditions_in(rules) for source in condition.sources)
    return bool(windows_in(rules)) or any(source.derived_from for source in sources)


def _open_whole(saved: PlainRuleSet, data: Any, options: Options) -> NewRows:
    """The result has an entry for each row, so the rows may as well be in memory."""
    refuse_own_history(data, options["history"])
    return _open_and_warn(saved, load_whole(data, options), options)


def _open_and_warn(saved: PlainRuleSet, data: Any, options: Options) -> NewRows:
    new = open_new(without_alternatives(saved), data, options)
    warn_caller(worded(news_in(new.notes, new.known, saved.origin)))
    return new


def _head(saved: PlainRuleSet, rows: Any) -> dict[str, pl.Series]:
    """The result is lazy, so only the first rows are looked at."""
    names = dict.fromkeys(
        source.path[0] if source.path and source.path[0] in rows.columns else name
        for condition in conditions_in(without_alternatives(saved).rules)
        for name, source in zip(condition.columns, condition.sources, strict=True)
    )
    require_columns(names, rows.columns)
    return first_cells(rows, names)
