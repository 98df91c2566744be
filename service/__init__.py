"""The HTTP service around `core` and `readers`."""
