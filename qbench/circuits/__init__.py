"""Encodings, ansatzes, noise, lowering and resource counts."""
