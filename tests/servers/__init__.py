"""Real servers on loopback, each a context manager that starts one and stops it."""
