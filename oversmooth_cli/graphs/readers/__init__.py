"""Users' files. Each format's module has `read(source) -> Graph`."""
