"""Tables that stay in DuckDB or Spark. Only samples and counts come out."""
