"""Allow-lists: rules for the false alerts that are safe to suppress."""
