"""Starting Spark, reading files in its tasks, and writing its tables."""
