"""From layer metrics to findings."""
