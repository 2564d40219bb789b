"""Fields: the columns inside a log line or a cell of JSON."""
