"""Published days as tables."""
