"""Convergence, LOO, comparison and predictive checks."""
