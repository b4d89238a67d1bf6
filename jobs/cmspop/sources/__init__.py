"""One module per input. Each absorbs every generation of its input and gives one plain table."""
