"""What a column's name hints at. No other module reads a name.

A hint may add a candidate, or choose where the values would fit two readings equally well.
"""

import re
from enum import Enum

_ITSELF = "(?<! to)(?<! per )"  # and not an amount, as `bytes_toclient` and `orders_per_user` are
_SUFFIX = "( ?(id|name|no|num|number|key|arn))?$"


class Hint(Enum):
    """Each is a pattern over a name's words, in lower case and with a space between them."""

    ACTOR = (
        rf"{_ITSELF}(user|account|customer|client|card|\bcc|caller|\bactor|principal|sender)"
        rf"{_SUFFIX}"
    )
    THING = (
        rf"{_ITSELF}(host|computer|machine|\bnode|device|server|sensor|terminal|merchant|\bstore"
        rf"|\bshop|station|tenant|instance|session|\brun|campaign){_SUFFIX}"
    )
    ID = r"\b(u?id|pp?id)$"
    SERIAL = r"\b(u?id|index|idx|row|rowid|key|no|number|unnamed( \d+)?)$"
    CODE = r"\b(code|type|zip|postcode|zipcode)$"
    STATUS = r"\b(status|status ?code|rcode|errno)$"
    PORT = r"\b((s|d|src|dst)?port|spt|dpt|orig p|resp p)$"
    SOURCE = r"\b(src|source|orig|client|sport|spt|srcport)\b"
    FINGERPRINT = r"(agent|\bua|\bja \d|hash|fingerprint|hassh|\bpp?id|process id)$"
    TIME = r"\b(ts|time|timestamp|date|datetime|epoch|unix|at|created)\b"
    SECONDS = r"\b(ts|timestamp)$|^(time|t|elapsed)( (s|sec|seconds))?$|^seconds?$"
    STEPS = r"\b(step|timestep|tick|cycle|frame|iteration|sample|time ms)$|^(minute|hour|day)s?$"
    YEAR = r"^((fiscal|calendar) )?(year|yr)$"
    TIME_OF_DAY = r"\b(hour|hr|weekday)\b"
    SEASON = r"^(week|month|mnth|quarter|season)$"


def hints_in(name: str) -> set[Hint]:
    """Read a name, in whatever style it joins its words.

    >>> hints_in("TargetUserName") == hints_in("targetusername") == {Hint.ACTOR}
    True
    >>> hints_in("sensor_1"), hints_in("flow.pkts_toserver"), hints_in("ordersPerCustomer")
    (set(), set(), set())
    """
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
    return {hint for hint in Hint if re.search(hint.value, words)}
