"""The spellings of a dataset's name. `values.dataset` applies the same rule to a column."""

import re

DECORATION = r"^cms:|#.*"  # Rucio's scope before the name, and a block's id after it.


def plain_dataset(text: str) -> str:
    return re.sub(DECORATION, "", text.strip())
