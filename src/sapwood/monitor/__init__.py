"""Existing rules on new rows: which they match, and whether they still hold."""
