"""Models, the training loop, schedules and classical baselines."""
