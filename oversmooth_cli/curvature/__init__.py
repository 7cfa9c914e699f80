"""Edge measures that locate bottlenecks."""
