"""One module for each way that a file splits into cells."""
