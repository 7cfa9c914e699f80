"""Running networks: training, checkpoints, and reading any model's layer states."""
