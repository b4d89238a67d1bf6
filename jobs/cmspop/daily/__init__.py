"""What every daily pipeline has in common: its definition, its published days and their states, and running it."""
