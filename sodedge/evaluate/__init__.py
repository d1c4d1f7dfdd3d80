"""Datasets, metrics, and agreement between two models."""
