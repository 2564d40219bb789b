"""What each column means: its type, its role, the labels, and the features made from it."""
