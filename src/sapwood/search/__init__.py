"""Compiled kernels, and over them the forest, the summary and the reasons."""
