"""Public datasets by name, from the data folder or the user's cache."""
