"""Hook specifications, plugin discovery and spec parsing."""
