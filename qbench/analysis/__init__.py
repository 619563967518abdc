"""Statistics over stored predictions, and encoder diagnostics."""
