"""Which columns say who a row is about, and which says what type of event it is."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import polars as pl

from sapwood.schema.facts import JUDGED_ROWS, NEARLY_ALL, Facts, Glance, tells_values_apart
from sapwood.schema.hints import Hint
from sapwood.stats.sampling import sampled

FEWEST_ENTITIES = 10  # unless a column's name or its addresses say that it holds entities

_MANY_NAMES = 30
_MANY_NUMBERS = 31  # no more may be months, hours or days, which also differ one by one
_LONG_NUMBER = 10**8  # as a card's or a phone's is
_UNEVEN = 0.3  # of the rows; a type of event often has more, and one of many names seldom
_MOST_MEASURES = 8  # other columns in which the rows of one number are compared with the next's
_MOST_TYPES = 200
_FEWEST_GAPPY, _MOST_GAPPY = 3, 64  # columns
_FEW_GAPS = 0.01
_EVENT_ROWS = 5_000


class Sign(Enum):
    """Why a column is taken for a key, from the best reason to the weakest."""

    TOLD = "it was given as such"
    SOURCES = "it holds addresses that recur, and its name is that of a source"
    ADDRESSES = "it holds addresses that recur"
    ACTORS = "its values recur, and its name is that of a person or an account"
    THINGS = "its values recur, and its name is that of a host or the like"
    IDS = "its whole numbers recur, and each has rows unlike the next one's"
    NUMBERED = "it holds numbered names that recur"
    NAMES = "it holds many names or codes that recur"

    @property
    def is_sure(self) -> bool:
        """Plain names may as well be those of services or countries, which will not change."""
        return self != Sign.NAMES


def find_keys(columns: Sequence[Facts], glance: Glance) -> dict[str, Sign]:
    """Find the keys, the likeliest first."""
    signs = {}
    for facts in columns:
        if facts.column.kind == "text":
            sign = _sign_of_strings(facts)
        else:
            sign = _sign_of_numbers(facts, columns, glance)
        if sign:
            signs[facts] = sign

    def strength(facts: Facts) -> tuple[int, bool, int]:
        return list(Sign).index(signs[facts]), Hint.ID not in facts.hints, -len(facts.counts)

    def rank(facts: Facts) -> tuple[bool, ...]:
        """A key is of little use if the anomalies lack it, or if it is one more of its sort."""
        of_anomalies = glance.flagged.cells[facts.name].filter(glance.flags)
        is_absent = 2 * of_anomalies.count() < len(of_anomalies)
        is_small = 2 * len(facts.counts) < FEWEST_ENTITIES
        is_further = facts is not next(f for f in by_strength if signs[f] == signs[facts])
        return is_absent, not signs[facts].is_sure, is_small, is_further

    by_strength = sorted(signs, key=strength)
    ranked = sorted(by_strength, key=rank)
    # A dozen plain names are likelier to be countries or services, if there is any better key.
    likely = [f for f in ranked if signs[f].is_sure or len(f.counts) >= _MANY_NAMES]
    return {facts.name: signs[facts] for facts in likely or ranked}


def name_the_same(one: Facts, other: Facts) -> bool:
    """Test whether two keys go one to one, as a host and its address do."""
    pairs = pl.DataFrame({"one": one.values, "other": other.values})
    pairs = pairs.select(sampled(values, JUDGED_ROWS) for values in pairs)
    return pairs.n_unique() == pairs["one"].n_unique() == pairs["other"].n_unique()


def _repeats(facts: Facts) -> bool:
    return 1 < len(facts.counts) < NEARLY_ALL * len(facts.present)


def _are_many(facts: Facts) -> bool:
    """Without a hint, entities must be many, must recur, and must share most rows out."""
    if 2 * facts.values.count() < len(facts.values):
        return False
    if len(facts.counts) < FEWEST_ENTITIES or not facts.recur:
        return False
    return bool(facts.counts.max() <= _UNEVEN * len(facts.present))


def _named_sign(facts: Facts) -> Sign | None:
    if Hint.ACTOR in facts.hints:
        return Sign.ACTORS
    return Sign.THINGS if Hint.THING in facts.hints else None


def _sign_of_strings(facts: Facts) -> Sign | None:
    if not _repeats(facts):
        return None
    if facts.content == "addresses":
        return Sign.SOURCES if Hint.SOURCE in facts.hints else Sign.ADDRESSES
    if sign := _named_sign(facts):
        return sign
    if not (facts.are_names and _are_many(facts)):
        return None
    is_hexadecimal = facts.distinct.str.starts_with("0x").all()
    is_a_code = is_hexadecimal or facts.hints & {Hint.CODE, Hint.STATUS}
    return Sign.NUMBERED if facts.are_codes and not is_a_code else Sign.NAMES


def _sign_of_numbers(facts: Facts, columns: Sequence[Facts], glance: Glance) -> Sign | None:
    if not facts.is_whole or not _repeats(facts):
        return None
    if sign := _named_sign(facts):
        return sign
    if not _are_many(facts):
        return None
    if facts.ordered[0] >= _LONG_NUMBER:
        return Sign.IDS
    if len(facts.counts) > _MANY_NUMBERS and facts.is_flat and _stand_apart(facts, columns, glance):
        return Sign.IDS
    return Sign.NAMES if Hint.ID in facts.hints else None


def _stand_apart(facts: Facts, columns: Sequence[Facts], glance: Glance) -> bool:
    """Look for any way in which each number's rows are their own: in count, label or level."""
    ids = sampled(facts.values, JUDGED_ROWS)
    if tells_values_apart(ids) or glance.labels_tell_apart(facts.name):
        return True
    others = [other for other in columns if other is not facts and other.column.kind == "number"]
    for other in others[:_MOST_MEASURES]:
        ranks = sampled(other.values, JUDGED_ROWS).rank().cast(pl.Float64).to_numpy()
        if tells_values_apart(ids, ranks):
            return True
    return False


def find_event_type(candidates: Sequence[Facts], columns: Sequence[Facts]) -> Facts | None:
    """Find the candidate that best predicts which of the columns a row has.

    It must explain half of the variance of their gaps, beyond what its number of values would.
    """
    gappy = [f for f in columns if f.values.count() and not _is_always_there(f)]
    if len(gappy) < _FEWEST_GAPPY:
        return None
    gappy.sort(key=lambda facts: abs(facts.values.null_count() - facts.values.count()))
    gaps = pl.DataFrame(
        [sampled(f.values, _EVENT_ROWS).is_null().alias(f.name) for f in gappy[:_MOST_GAPPY]]
    ).cast(pl.Float64)
    variance = gaps.var(ddof=0).sum_horizontal().item()
    best, most = None, 0.5
    for facts in filter(_could_be_types, candidates):
        types = sampled(facts.values, _EVENT_ROWS)
        within = gaps.select((pl.all() - pl.all().mean().over(pl.lit(types))).pow(2).sum())
        freedom = max(len(types) - types.n_unique(), 1)
        explained = 1 - within.sum_horizontal().item() / freedom / max(variance, np.spacing(1))
        if explained > most:
            best, most = facts, explained
    return best


def _is_always_there(facts: Facts) -> bool:
    return facts.values.null_count() <= _FEW_GAPS * len(facts.values)


def _could_be_types(facts: Facts) -> bool:
    # A column with gaps of its own would predict those of others by them alone.
    if not _is_always_there(facts):
        return False
    is_named = facts.column.kind == "text" or facts.is_whole
    return is_named and 1 < len(facts.counts) <= _MOST_TYPES and facts.recur
