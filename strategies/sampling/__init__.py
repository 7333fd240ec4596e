"""Strategies for a surrogate that is accurate everywhere."""
