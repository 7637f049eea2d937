"""With this file's folder on PYTHONPATH, `import babeltrace` gives kestrace.babeltrace."""

import importlib
import os
import sys

# Last, so that the package's neighbours hide nothing of the program's.
sys.path.append(os.path.abspath(os.path.join(os.path.dirname(__file__), "..", "..", "..")))
sys.modules[__name__] = importlib.import_module("kestrace.babeltrace")
