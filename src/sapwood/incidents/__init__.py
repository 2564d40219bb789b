"""Anomalies gathered by time and entity, and what changed in each."""
