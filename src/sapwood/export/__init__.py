"""Rules for other programs. Each export renders the expression tree, or refuses."""
