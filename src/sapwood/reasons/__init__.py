"""One short rule for one row, checked against all normal rows."""
