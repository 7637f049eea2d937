"""Linux traces of any size, as events and as Arrow tables."""
