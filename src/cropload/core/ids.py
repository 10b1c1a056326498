"""Names of blocks, rows and plants, compared as people mean them."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=4096)
def id_key(name: str) -> str:
    """The form in which two spellings of one name are equal.

    >>> id_key(" Row  01") == id_key("row 1") and id_key("7.0") == id_key("007")
    True
    """
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
    plain = re.sub(r"^(\d+)[.,]0$", r"\1", plain)
    return re.sub(r"(?<![\d.])0+(?=\d)", "", plain)


def natural_order(name: str) -> tuple[str, ...]:
    """A sort key that puts row 2 before row 10.

    >>> sorted(["R10", "r2"], key=natural_order)
    ['r2', 'R10']
    """
    return tuple(part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", id_key(name)))
