"""From scores and detectors to one flag for each row."""
