"""A few rules that together describe the anomalies."""
