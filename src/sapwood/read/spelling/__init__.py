"""What a column of text spells: numbers, times, booleans or categories."""
