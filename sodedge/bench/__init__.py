"""Timing models on this machine, and reports of the results."""
