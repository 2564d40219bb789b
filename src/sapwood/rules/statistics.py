"""The statistics over earlier rows: what each takes, gives, and is called in words and in Sigma.

`rules/window.py` has the definitions that they share. Each back end computes a statistic in a
method of the statistic's name: in `derive/windows.py`, and in `export/sql_windows.py`.
"""

from enum import StrEnum

from sapwood.base.table import Kind
from sapwood.rules.tree import Sign


class Definition:
    """All that the rest of the program knows of one statistic."""

    takes_column: bool = True
    takes_number: bool = False  # its column must hold numbers
    takes_span: bool = True
    is_count: bool = False  # then it also takes a filter, and a fixed window
    is_about_usual: bool = False  # then it also takes a season
    sign: Sign = "-"  # that joins the row's value to the usual one

    gives: Kind = "number"
    in_column_units: bool = False  # a bound on it depends on the units of its column
    unit: str = ""  # follows a bound in a rule

    sigma_type: str | None = None  # of the correlation that computes it, if there is one

    meaning: str = ""  # follows the term's name in a caption
    reading: str = ""  # says one row's value, in a reason
    unit_in_words: str = ""  # follows what normal rows reach, in a reason


class Count(Definition):
    """The key's rows from t − span to t, this one and its ties included."""

    takes_column = False
    is_count = True
    sigma_type = "event_count"
    meaning = "is the number of rows{same}{where} in the last {span}, up to this one."
    reading = "{rows}{with_key}{where}{when}"


class Distinct(Definition):
    """The different values that are present in those rows."""

    is_count = True
    sigma_type = "value_count"
    meaning = "counts the values of {of} in the rows{same}{where} in the last {span}."
    reading = "{values} of {of}{with_key}{where}{when}"


class Mean(Definition):
    """The mean of the values that are present in those rows."""

    takes_number = in_column_units = True
    sigma_type = "value_avg"
    meaning = "is the mean of {of} in the rows{same} of the last {span}."
    reading = "{of} averages {number}{for_key}{when}"


class SincePrevious(Definition):
    """The seconds since the key's previous row."""

    takes_column = takes_span = False
    unit = unit_in_words = " s"
    meaning = "is the time since the previous row{same}."
    reading = "{number} s since the previous row{with_key}"


class FirstSeen(Definition):
    """Whether none of the key's earlier rows since t − span has this value."""

    gives = "boolean"
    meaning = "holds if no earlier row{same} in the last {span} has this {of}."
    reading = "This {of} was {seen}{with_key}{when}"


class OverUsual(Definition):
    """The value ÷ the median of the key's previous values."""

    takes_number = is_about_usual = True
    takes_span = False
    sign = "/"
    meaning = "is {of} divided by {usual}."
    unit_in_words = " times their usual value"


class MinusUsual(Definition):
    """The value − that median."""

    takes_number = is_about_usual = in_column_units = True
    takes_span = False
    meaning = "is {of} less {usual}."
    unit_in_words = " over their usual value"


class Statistic(Definition, StrEnum):
    """A statistic's name in rules, with the attributes of its definition."""

    COUNT = "count", Count
    DISTINCT = "distinct", Distinct
    MEAN = "mean", Mean
    SINCE_PREVIOUS = "since_previous", SincePrevious
    FIRST_SEEN = "first_seen", FirstSeen
    OVER_USUAL = "over_usual", OverUsual
    MINUS_USUAL = "minus_usual", MinusUsual

    def __new__(cls, name: str, definition: type[Definition] = Definition) -> "Statistic":
        member = str.__new__(cls, name)
        member._value_ = name
        for attribute in Definition.__annotations__:
            setattr(member, attribute, getattr(definition, attribute))
        return member
