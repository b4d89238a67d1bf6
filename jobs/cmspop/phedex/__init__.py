"""Where datasets lie on disk: the daily replica summary and its yearly merge."""
