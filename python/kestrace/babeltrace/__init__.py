"""The Python API of Babeltrace 1.5, on the engine of Kestrace."""
