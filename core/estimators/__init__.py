"""What is minimised: the likelihood, with or without a penalty. `fit` chooses among them."""
