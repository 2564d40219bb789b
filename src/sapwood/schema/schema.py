"""The schema of a table: what each column is for, and who and when each row is about.

It is decided once, before any search, and every later part goes by it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity, worded
from sapwood.base.options import Options, as_names
from sapwood.base.table import TICKS_PER_SECOND, Table
from sapwood.features.clock import epoch_kind
from sapwood.features.feature import Numbering
from sapwood.read.spelling.clocks import local_name
from sapwood.schema.clock import tells_dates
from sapwood.schema.deciding import Decider, typed_as
from sapwood.schema.facts import Facts, Glance
from sapwood.schema.hints import Hint
from sapwood.schema.keys import Sign, find_keys
from sapwood.schema.offering import Offer
from sapwood.schema.roles import Decision, Flaw, Role, as_told
from sapwood.schema.sentinels import sentinel_note
from sapwood.schema.who_and_when import (
    WhoAndWhen,
    check_told,
    clock_duty,
    event_duty,
    key_duties,
    who_and_when,
)

LEFT_OUT = NoteTemplate(
    Severity.INFO, "Left out, as {flaw}: {columns}. To use one, name it in {--keep}."
)
UNUSABLE = NoteTemplate(Severity.INFO, "Left out, as {flaw}: {columns}.")
CODES = NoteTemplate(
    Severity.INFO, "Read as codes, not amounts: {columns}. To overrule that, use {--numeric}."
)
UNIX_TIME = NoteTemplate(
    Severity.INFO, "Read as Unix times: {columns}. To overrule that, use {--numeric}."
)


@dataclass
class Schema(Offer):
    who_and_when: WhoAndWhen = field(default_factory=WhoAndWhen)
    decisions: dict[str, Decision] = field(default_factory=dict)  # each column's role in rules
    duties: dict[str, Decision] = field(default_factory=dict)  # of the clock, keys and event type
    notes: list[Note] = field(default_factory=list)
    times_of_day: frozenset[str] = frozenset()  # columns of hours or weekdays

    @property
    def left_out(self) -> dict[str, Flaw]:
        return {name: d.role for name, d in self.decisions.items() if isinstance(d.role, Flaw)}

    @property
    def kinds(self) -> dict[str, str]:
        return {name: str(decision.role) for name, decision in self.decisions.items()}


def decide_schema(
    glance: Glance,
    options: Options,
    aside: Mapping[str, Role | Flaw],
    *,
    all_normal: bool = False,
    guess_codes: bool = True,
) -> Schema:
    """Decide who and when the rows are about, and then what each column is for.

    `aside` gives the role of each column that the call uses for something else.
    """
    table = glance.table
    check_told(table, options)
    every = {name: _facts_of(name, table, options) for name in sorted(table.cells)}
    usable = [facts for name, facts in every.items() if name not in aside]

    signs = find_keys([f for f in usable if typed_as(f, options) != Role.NUMBER], glance)
    signs |= dict.fromkeys(as_names(options["per"]), Sign.TOLD)
    # A column that flags the rows stays out of rules, but may still tell the time.
    local = set(map(local_name, every))  # each row's own clock, which jumps between offsets
    timed = [f for n, f in every.items() if aside.get(n) in (None, Role.FLAG) and n not in local]
    duties = clock_duty(timed, signs, options)
    clock = next(iter(duties), None)
    typed = event_duty(usable if clock else [], signs, options)
    duties |= typed
    # Plain names are only worth a guess for their earlier rows, and those need a clock.
    signs = {n: sign for n, sign in signs.items() if n not in duties and (clock or sign.is_sure)}

    decider = Decider(
        glance, options, clock, next(iter(typed), None), signs, all_normal, guess_codes
    )
    decided = {facts.name: decider.decide(facts) for facts in usable}
    used = [facts for facts in usable if isinstance(decided[facts.name].role, Role)]
    duties |= key_duties(used, signs, options)

    decisions = {name: decided.get(name) or _set_aside(aside[name]) for name in table.cells}
    schema = Schema(
        who_and_when=who_and_when(duties, every, used, is_counted=options["weight"] is not None),
        decisions=decisions,
        duties=duties,
        notes=_notes(decisions, every),
        times_of_day=frozenset(f.name for f in used if Hint.TIME_OF_DAY in f.hints),
    )
    for facts in used:
        schema.add(facts, decided[facts.name], options)
    schema.dates = [feature for feature in schema.dates if feature.names[0] not in local]
    if not (schema.features or schema.patterns or schema.dates):
        besides = ", besides those that flag them" if Role.FLAG in aside.values() else ""
        cause = f"No column is left to explain the rows with{besides}."
        raise InputError(" ".join([cause, *worded(schema.notes)]))
    return schema


def _facts_of(name: str, table: Table, options: Options) -> Facts:
    """Numbers that are Unix times are read as such from here on."""
    facts = Facts(name, table.columns[name], table.cells[name])
    is_open = facts.column.kind == "number" and not typed_as(facts, options)
    if is_open and (name == options["time"] or tells_dates(facts)):
        kind = epoch_kind(facts.values) or "number"
        return replace(facts, column=replace(facts.column, kind=kind))
    return facts


def _set_aside(role: Role | Flaw) -> Decision:
    reasons = {
        Role.SPLIT: Decision(role, "rules test its fields", "keep"),
        Role.FLAG: Decision(role, "it gives away which rows are anomalies"),
        Flaw.SECRETS: Decision(role, "it holds passwords, tokens or keys", "keep"),
        Flaw.SAVED_INDEX: Decision(role, "it numbers the rows of a saved frame", "keep"),
    }
    return reasons.get(role, as_told(role))


def _notes(decided: Mapping[str, Decision], every: Mapping[str, Facts]) -> list[Note]:
    notes, flawed, codes, epochs = [], dict[Flaw, list[str]](), [], []
    for name, decision in decided.items():
        if decision.role == Flaw.SAVED_INDEX:  # reading it drew a note
            continue
        if isinstance(decision.role, Flaw):
            flawed.setdefault(decision.role, []).append(name)
        elif decision.sentinels:
            notes.append(sentinel_note(name, decision.sentinels))
        elif decision.numbering == Numbering.CODE and decision.role == Role.CATEGORY:
            codes.append(name)
        elif every[name].column.kind in TICKS_PER_SECOND:
            epochs.append(name)
    for flaw, names in flawed.items():
        notes.append((UNUSABLE if flaw == Flaw.UNUSABLE else LEFT_OUT)(*names, flaw=flaw.cause))
    return notes + [note(*names) for note, names in ((CODES, codes), (UNIX_TIME, epochs)) if names]
