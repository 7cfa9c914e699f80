"""The built-in networks and their one depth loop."""
