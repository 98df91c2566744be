"""The HTTP service around `core`."""
