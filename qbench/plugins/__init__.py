"""The built-in encoders, datasets, noise models and ansatzes, written as a third party would."""
