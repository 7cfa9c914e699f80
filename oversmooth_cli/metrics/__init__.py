"""Layer metrics."""
