"""logitd from Python: the service's client, and the same engine with no server."""
