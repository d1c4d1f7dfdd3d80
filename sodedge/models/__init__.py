"""Torch networks behind one registry."""
