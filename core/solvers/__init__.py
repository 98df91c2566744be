"""One loop, and the rules that step it."""
