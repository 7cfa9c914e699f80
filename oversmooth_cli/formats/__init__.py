"""One file a format. They know only the report."""
