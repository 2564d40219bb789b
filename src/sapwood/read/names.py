"""Which of a table's columns a name means."""

from collections import defaultdict
from collections.abc import Collection, Iterable


def match_names(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Each wanted name's column: its own, or the only one that differs from it just by case.

    A name that has no column, or could mean several, stays as it is.

    >>> match_names(["bytes", "id", "ip", "x", "X"], ["BYTES", "ID", "Id", "x"])
    {'bytes': 'BYTES', 'id': 'id', 'ip': 'ip', 'x': 'x', 'X': 'X'}
    """
    matched = {name: name for name in wanted}
    absent = _by_case(name for name in matched if name not in present)
    unclaimed = _by_case(name for name in present if name not in matched) if absent else {}
    for folded, names in absent.items():
        if len(names) == len(unclaimed.get(folded, ())) == 1:
            matched[names[0]] = unclaimed[folded][0]
    return matched


def _by_case(names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[name.casefold()].append(name)
    return groups
