"""From a prediction request to its reply, in each protocol."""
