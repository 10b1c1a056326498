"""What the two networks' output maps mean: the contract between training and detection.

The scout looks at a whole photo, small, and says where fruit is, how large, and in which bunch. The
counter looks only at those places, rescaled to one fruit size, and marks each fruit.
"""

from typing import Final


class Scout:
    STRIDE: Final = 8
    FRUIT_PX: Final = 8.0
    """The fruit diameter it is best at. It is trained from a quarter to four times that."""
    PRESENCE: Final = 0
    """Logit that fruit touches the cell."""
    SIZE: Final = 1
    """log(diameter / FRUIT_PX)."""
    BUNCH_SIDES: Final = slice(2, 6)
    """log(distance / BUNCH_PX) from the cell's centre to its bunch's left, top, right and bottom."""
    BUNCH_PX: Final = 24.0
    BUNCH_FIT: Final = 6
    """Logit of that box's expected overlap with the true one."""
    CHANNELS: Final = 7


class Counter:
    STRIDE: Final = 4
    FRUIT_PX: Final = 23.0
    """The fruit diameter it is best at. It is trained from half to twice that."""
    HEAT: Final = slice(0, 4)
    """Logits of a heat map of fruit centres: the cell's 2x2 quarters, row by row."""
    OFFSET: Final = slice(4, 6)
    """From the cell's centre to that of the whole outline, in FRUIT_PX."""
    SIZE: Final = 6
    """log(diameter / FRUIT_PX)."""
    STRETCH: Final = slice(7, 9)
    """log(length / width) times the cosine and the sine of twice the angle."""
    VISIBLE: Final = 9
    """The share of the outline that shows."""
    CHANNELS: Final = 10
