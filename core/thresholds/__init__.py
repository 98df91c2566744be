"""From probabilities to three-way labels."""
