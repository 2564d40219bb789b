"""Results for programs and spreadsheets: frames, JSON and CSV."""
