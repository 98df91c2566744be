"""What requests and replies hold, and how a body is parsed."""
