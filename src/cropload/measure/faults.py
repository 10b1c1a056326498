"""The notes that put a photo's count in doubt. A forecast reads them too, without OpenCV."""

from enum import StrEnum


class Fault(StrEnum):
    """What is wrong with a photo, in the words of its note."""

    DARK = "too dark to count"
    BLURRED = "too blurred to count"
    BLANK = "no detail to count"
    TOO_DISTANT = "too distant to count"
    DISTANT = "distant: the fruit looks so small that some is missed"
    NO_FRUIT = "no fruit found"


UNCOUNTABLE = {Fault.DARK, Fault.BLURRED, Fault.BLANK, Fault.TOO_DISTANT}
