"""Fitting a teacher, distilling students, and quantization-aware fine-tuning."""
