"""What a day's folder of the table `dataset` holds beside its CSV."""

# dataset, role (`input` or `pileup`), reports (of any status or age that name it), jobs (the counted ones).
SIGNS = "_signs.parquet"
