"""One edge measure a file."""
