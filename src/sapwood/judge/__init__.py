"""How far rules hold on rows that their search has not seen."""
