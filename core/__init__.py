"""Logistic regression in NumPy. Knows nothing of HTTP, files or databases."""
