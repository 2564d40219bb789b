"""Which label values mean an anomaly. Saved rules remember it for new data."""

from collections.abc import Mapping
from dataclasses import dataclass

from sapwood.base.table import as_number
from sapwood.base.words import exact, listing


@dataclass(frozen=True)
class LabelChoice:
    """The values on each side. A side left empty takes every value that the other does not."""

    anomaly: tuple[str, ...] = ()
    normal: tuple[str, ...] = ()
    column: str | None = None
    counted: bool = False  # each label is a number of anomalies, among the row's weight

    def is_anomalous(self, value: object) -> bool:
        key = label_key(value)
        return key in self.anomaly if self.anomaly else key not in self.normal

    def describe(self, values: Mapping[object, int]) -> str:
        """The anomalous side, as the data spells it."""
        written = {
            label_key(value): exact(value) for value in sorted(values, key=values.__getitem__)
        }
        side = [written.get(key, key) for key in self.anomaly or self.normal]
        sign = "=" if self.anomaly else "other than"
        return f"{self.column or 'label'} {sign} {listing(side, joint='or')}"


def label_key(value: object) -> str:
    """One spelling for `Yes` and ` yes`, and for 1, 1.0 and "1"."""
    text = exact(value).strip().casefold()
    number = as_number(text.replace(",", ".").replace("\u2212", "-"))
    return text if number is None else exact(number)
