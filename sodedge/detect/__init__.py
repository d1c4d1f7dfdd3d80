"""Detector, its results, streams and batches."""
