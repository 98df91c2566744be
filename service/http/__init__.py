"""The HTTP side: what every request passes through, and the routes."""
