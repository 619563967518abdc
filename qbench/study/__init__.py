"""Settings, the plan, run identity, the store and executors."""
