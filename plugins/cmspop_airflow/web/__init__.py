"""The "Data popularity" page: HTML made on the server from the outputs, with no Spark."""
