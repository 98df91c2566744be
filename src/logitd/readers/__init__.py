"""From a table in any form to a Dataset. Knows nothing of HTTP or of settings."""
