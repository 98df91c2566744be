"""Ledgers in the database. Every call blocks, and is one short transaction."""
