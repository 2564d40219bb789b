"""Evidence, episodes and rarity: the statistics that the other parts share."""
