"""The Graph type and every way to get one."""
