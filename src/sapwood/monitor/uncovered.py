"""Rules for the anomalies that saved rules miss, searched among the rows that they do not match."""

from dataclasses import replace

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.base.options import as_names
from sapwood.monitor.new_rows import NewRows, columns_of
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import prepare
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.summarizing import summarize_study

_FEWEST_ANOMALIES = 5

NOT_SEARCHED = NoteTemplate(Severity.INFO, "The uncovered anomalies could not be searched. {cause}")


def rules_for_uncovered(new: NewRows, uncovered: int) -> PlainRuleSet:
    """A column that no saved rule reads must not stop the monitor, so an error becomes a note."""
    if uncovered < _FEWEST_ANOMALIES:
        return PlainRuleSet(())
    origin, names = new.saved.origin, new.all_names
    remembered = (
        n for n in sorted(origin.ignored) if n in names and n not in columns_of(new.saved)
    )
    ignored = (*remembered, *as_names(new.options["ignore"]))
    options = new.options | {"ignore": ignored}
    try:
        found, _ = summarize_study(
            prepare(new.loaded, Request(options, new.saved, Purpose.UNCOVERED))
        )
    except InputError as error:
        return PlainRuleSet((), notes=[NOT_SEARCHED(cause=str(error))])
    return replace(found, origin=replace(found.origin, labels=origin.labels or found.origin.labels))
