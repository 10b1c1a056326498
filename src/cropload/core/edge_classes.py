"""What the berry-edge network's maps mean: the contract between its training and its detector."""

from typing import Final

BACKGROUND: Final = 0
BERRY: Final = 1
EDGE: Final = 2
CLASSES: Final = 3

STRIDE: Final = 4
"""A cell's channels are the logits of each class in turn, for its 4x4 pixels, row by row."""
FRUIT_PX: Final = 28.0
"""The berry diameter at which the network works, and at which widths and areas are stated."""
