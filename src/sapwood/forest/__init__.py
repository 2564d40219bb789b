"""Sapling random forests, as Kopp and Holeňa published them."""
