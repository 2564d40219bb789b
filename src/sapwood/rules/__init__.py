"""Terms, tests, conditions and rules as plain values, and the rows that they select."""
