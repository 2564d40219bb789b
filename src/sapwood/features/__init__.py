"""What each column is for, who and when each row is about, and the statistics that all share."""
