"""From a call's data and options to flagged rows: read, derive, flag."""
