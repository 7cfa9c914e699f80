"""One module a metric, named as users name it."""
