"""One file a command: settings in, a report out. Also the Python API."""
