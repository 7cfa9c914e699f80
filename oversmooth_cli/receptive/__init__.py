"""What a node can see, what the task needs and what a model uses, by hop. Nothing needs torch."""
