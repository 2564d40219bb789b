"""Conditions, rules and rule sets: their meaning, their measures and their exports."""
