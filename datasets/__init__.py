"""Files to columns and back."""
