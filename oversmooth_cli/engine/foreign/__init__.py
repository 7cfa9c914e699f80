"""Models that someone else wrote: building them, calling them, and finding their layers."""
