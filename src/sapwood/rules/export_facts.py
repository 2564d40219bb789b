"""What the exports must know of the data that a rule was found on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ExportFacts:
    # By column, then by sought text: how the data spells that text, the commonest way first.
    spellings: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    # Listed columns with values that differ only by case; in an allow-list, from an anomaly's.
    cased: tuple[str, ...] = ()
    unpadded: tuple[str, ...] = ()  # columns with spaces around cells, but none that it matches
    episodes: int = 0  # that the rule caught, if it counts in a sliding window
    missed_by_buckets: int = 0  # of those, had it counted in fixed buckets
