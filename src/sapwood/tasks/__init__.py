"""What each public call does, put together from the parts below it."""
