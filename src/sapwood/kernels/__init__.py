"""Compiled code that several searches share."""
