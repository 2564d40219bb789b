"""`sapwood forest`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sapwood.api.forest import Forest
from sapwood.base.errors import InputError, require_choice
from sapwood.base.table import as_number
from sapwood.base.words import counted
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, sizes
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import prepare
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.tables import rules_table
from sapwood.report.words.summary import measures_listing, size_sentence
from sapwood.rules.measures import MEASURES
from sapwood.rules.rules_file import describe_rule


class Ranking(NamedTuple):
    tau: float
    rival_support: float
    by: str
    floors: Sequence[str]
    shown: int


def run_forest(file: str, ranking: Ranking, flags: dict[str, Any], *, json: bool) -> None:
    request = Request(as_options(flags), purpose=Purpose.FOREST)
    require_choice("--rank", ranking.by, MEASURES)
    floors = [
        (measure, as_number(number))
        for measure, _, number in (text.partition("=") for text in ranking.floors)
    ]
    with showing_progress(request.run):
        grown = Forest(study := prepare(file, request))
        rules = aggregated = grown.aggregate(ranking.tau, ranking.rival_support).rank(ranking.by)
    for measure, floor in floors:
        if floor is None:
            raise InputError("--above takes MEASURE=N, such as lift=1.")
        rules = rules.filter(measure, above=floor)
    tally, shown = study.population.tally([]), rules[: ranking.shown]
    heading = (
        f"{size_sentence(tally, study.flagged_by)}  "
        f"{counted(len(grown), 'sapling')} aggregate to "
        f"{counted(len(aggregated), 'rule')}{f', {len(rules):,} of them kept' if floors else ''}; "
        f"the best {len(shown):,} by {ranking.by}:"
    )
    document = sizes(tally.totals, rules._plain.notes)
    document |= {"saplings": len(grown), "rules": list(map(describe_rule, rules))}
    print_result(
        document if json else None,
        [heading, "", rules_table(measures_listing(shown))],
        rules._plain.notes,
    )
