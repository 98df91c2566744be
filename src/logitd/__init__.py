"""Logistic regression with three-way labels: positive, negative or undecided.

What this module exports is public. The packages below it are not, and may change in any release.
"""

__all__ = ["__version__"]
__version__ = "2.0.0"
