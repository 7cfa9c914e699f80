"""A grid of training runs on an executor, with resumable results."""
