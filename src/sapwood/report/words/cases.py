"""What the built-in detector found unusual in a case or in a cell, in words."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sapwood.base.words import counted, exact, listing, printable, rounded
from sapwood.detect.cases import Excess, FirstTime, Oddity
from sapwood.detect.cells import OddCell
from sapwood.detect.novelty import ESTABLISHED
from sapwood.features.feature import Feature
from sapwood.rules.quoting import quoted
from sapwood.rules.terms import TERMS
from sapwood.rules.tests import value_text

_MOST_ACTIONS = 3
_LONGEST_VALUE = 58  # with its quotes, it fits in a listing


@lru_cache(maxsize=256)  # each row of a case has the same words
def unusual_text(oddities: tuple[Oddity, ...]) -> str:
    """Such as `34 rows with status failed; others have at most 2`."""
    counts = [o for o in oddities if isinstance(o, Excess) and not o.is_variety]
    varieties = [o for o in oddities if isinstance(o, Excess) and o.is_variety]
    firsts = [o for o in oddities if isinstance(o, FirstTime)]
    parts = [
        *(_excess_text(some) for some in (counts, varieties[:1]) if some),
        *([_first_times_text(firsts)] if firsts else []),
        *(_cell_text(o) for o in oddities if isinstance(o, OddCell)),
    ]
    return printable(". ".join(parts))


def _named(value: object) -> str:
    """A category as it stands, or in quotes where it could be misread."""
    text = exact(value)
    if len(text) > _LONGEST_VALUE:  # long names, such as paths, differ most at their ends
        text = f"{text[: _LONGEST_VALUE // 4]}…{text[1 - _LONGEST_VALUE * 3 // 4 :]}"
    return quoted(text) if not re.fullmatch(r"(?!missing$)\S+", text) else text


def _excess_text(excesses: Sequence[Excess]) -> str:
    """Tell the most surprising count, with those of its column that others are as far from."""
    lead, *rest = excesses
    if lead.is_variety:
        text = f"{lead.held:,} different values of {lead.column}"
    elif lead.column is None:
        text = counted(lead.held, "row")
    else:
        text = f"{counted(lead.held, 'row')} with {lead.column} {_named(lead.value)}"
    if lead.habit > 1:
        return f"{text}; on a busy day it has {lead.habit:,}"
    if lead.most >= lead.held:
        return f"{text}; others with any typically have {lead.typical:,}"
    alike = [o for o in rest if o.column == lead.column and 2 * o.most < min(o.held, lead.held)]
    alike = sorted(alike, key=lambda other: -other.held)[: _MOST_ACTIONS - 1]
    text += "".join(f", {other.held:,} with {_named(other.value)}" for other in alike)
    most = max(other.most for other in (lead, *alike))
    return f"{text}; others have {f'at most {most:,}' if most else 'none'}"


def _first_times_text(firsts: Sequence[FirstTime]) -> str:
    lead = firsts[0]
    told = [first for first in firsts if first.column == lead.column]
    named = f"{lead.column} {listing((_named(first.value) for first in told), _MOST_ACTIONS + 1)}"
    others = max(first.others for first in told)
    rarity = f"only {counted(others, 'other has', 'others have')}" if others else "no other has"
    if lead.earlier < ESTABLISHED:
        return f"{named}, which {rarity}"
    text = f"For the first time, after {lead.earlier:,} rows: {named}"
    return text if others else f"{text}, which {rarity}"


def _cell_text(cell: OddCell) -> str:
    """Such as `z is 0; most rows with x near 6.5 have 3.9 to 4.2`."""
    peers = "most rows"
    if cell.given and cell.given.categorical:
        peers += f" with {cell.given} {_category(cell.given, cell.given_value)}"
    elif cell.given:
        peers += f" with {cell.given} near {rounded(cell.given_value)[0]}"
    if cell.feature.sentinels and cell.feature.categorical:
        return f"{cell.feature} is {exact(cell.value)}, a code for a missing reading"
    if len(cell.usual) > 1:
        value, *ends = rounded(cell.value, *cell.usual)
        return f"{cell.feature} is {value}; {peers} have {' to '.join(dict.fromkeys(ends))}"
    value, usual = (_category(cell.feature, one) for one in (cell.value, *cell.usual))
    if cell.is_settled:
        return f"{cell.feature} is {value}; {peers} have {usual}"
    return f"{cell.feature} is {value}, which {peers.replace('most', 'few', 1)} have"


def _category(feature: Feature, value: object) -> str:
    if value in (None, ...):
        return "missing" if value is None else "a new value"
    return value_text(TERMS[feature.term], value) if feature.term != "column" else _named(value)
