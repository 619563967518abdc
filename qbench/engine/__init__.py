"""Expectation values, shots and gradients of lowered circuits."""
