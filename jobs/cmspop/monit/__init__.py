"""The daily table as MONIT documents, and their confirmed delivery."""
