"""Shows results: in the terminal, in notebooks, as plots and as a report."""
