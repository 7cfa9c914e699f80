"""One file a command: options in, a workflow called, a format printed."""
