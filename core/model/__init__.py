"""The model document: how it is trained, stored and asked."""
