"""From film along a row to each fruit once, at its place and on its plant."""
