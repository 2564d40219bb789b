"""Moved to `clock`. This goes once nothing imports it."""

from sapwood.features.clock import find_clock, minutes_of, ticks_per_second

__all__ = ["find_clock", "minutes_of", "ticks_per_second"]
