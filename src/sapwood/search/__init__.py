"""The search for a short set of rules, on one sample and with one objective."""
