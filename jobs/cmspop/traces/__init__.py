"""The datasets that Rucio's traces name each day: signs of use, which are never added to a count."""
