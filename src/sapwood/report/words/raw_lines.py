"""A few of an incident's lines, as the log has them."""

from sapwood.base.options import as_names
from sapwood.base.words import printable
from sapwood.findings import Findings
from sapwood.incidents.finding import gathering_of
from sapwood.incidents.ordered import at_even_steps

_SHOWN = 5


def raw_lines(findings: Findings, number: int) -> list[str]:
    """Take them from its first to its last, with secrets masked. A plain table has none."""
    among, rows, study = gathering_of(findings.incidents), findings.anomalies.rows, findings.study
    # A line is the text that the clock was read from.
    extract = among and among.clock.column.source.extract
    if not (among and extract and among.has_positions):
        return []
    if extract.column in as_names(study.options["ignore"]):
        return []
    (places,) = (among.numbers_at(rows.positions) == number).nonzero()
    lines = rows.table.cells[extract.column].gather(at_even_steps(places, _SHOWN))
    return list(map(printable, study.guard.masked(extract.column, lines)))
