"""Bayesian regression for people who must defend their numbers."""
