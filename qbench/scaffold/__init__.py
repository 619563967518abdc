"""The plugin package that `qbench new` writes."""
