"""Long work, in processes that can be stopped."""
