"""What each column is for, and who and when a row is about, each with its reason."""
