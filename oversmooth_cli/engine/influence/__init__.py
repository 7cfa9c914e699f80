"""Exact Jacobian influence of nodes on a network's output."""
