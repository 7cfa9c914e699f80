"""What a node can see, what a model uses and what a task needs."""
