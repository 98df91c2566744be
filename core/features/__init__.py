"""From a table to a design matrix, and from that to logits."""
