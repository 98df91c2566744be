"""Rows and their outcomes: how they are held, partitioned and split."""
