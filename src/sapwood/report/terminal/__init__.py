"""Results for a terminal or a notebook: tables, blocks of text and progress."""
