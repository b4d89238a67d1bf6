"""The daily table: per-stream aggregation, site mapping and export."""
