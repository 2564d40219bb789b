"""Columns computed from others: a line's fields, and terms over earlier rows."""
