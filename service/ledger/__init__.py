"""A name's decisions: from predictions to the store, and back to verdicts and to rows."""
