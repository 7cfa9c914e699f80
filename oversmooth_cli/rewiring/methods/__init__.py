"""One rewiring method a file."""
