"""The one reader of published days, ours and CMSSpark's, with its cache."""
