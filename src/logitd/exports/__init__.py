"""A model as SQL or a scorecard, and its predictions as a table."""
