"""Models, names and jobs in a database, and the registry that caches models."""
