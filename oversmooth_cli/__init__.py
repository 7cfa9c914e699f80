"""Tells whether depth is hurting a graph neural network, where, why, and what to change."""

__version__ = "0.1.0"
