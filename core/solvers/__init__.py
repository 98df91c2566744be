"""The likelihood, one loop that minimises it, and the rules that step the loop."""
