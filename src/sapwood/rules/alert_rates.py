"""How many alerts rules raised on some data. They are saved, to be compared with new data's."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from sapwood.rules.tree import Field

AtLeastOne = Annotated[float, Meta(ge=1)]


@dataclass(frozen=True)
class Raised:
    """The alerts of one rule, or of all together."""

    alerts: Annotated[int, Meta(ge=0)]
    burst: AtLeastOne = 1.0  # how many times more they vary by day than independent alerts would
    rows: AtLeastOne = 1.0  # in the alert of an average row; one huge episode makes it huge


@dataclass(frozen=True)
class AlertRates:
    """They count only the days that the data covers whole, if there are any."""

    entity: Field
    days: Annotated[float, Meta(gt=0)]
    are_whole: bool  # or else `days` is the time from the first row to the last
    together: Raised
    by_rule: dict[str, Raised]  # by each rule's text, so an edited rule has none

    def a_day(self, raised: Raised) -> float:
        """A few hours' alerts are not scaled up, as the same entities may go on all day."""
        return raised.alerts / max(self.days, 1)
