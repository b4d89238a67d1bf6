"""What HTCondor jobs read and did: the DBS/HTCondor tables and physics task types."""
