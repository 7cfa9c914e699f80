"""Methods that change a graph to ease message passing."""
