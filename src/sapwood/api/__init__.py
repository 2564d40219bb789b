"""The names that programs are written against: thin, and above all that they call."""
