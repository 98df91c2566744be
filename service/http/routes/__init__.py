"""Thin adapters between HTTP and the rest."""
