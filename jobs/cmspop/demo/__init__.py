"""`cmspop demo`: a small made-up archive, and the real DAGs run on it."""
