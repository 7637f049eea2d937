"""Prints the folder under a prefix in which this Python looks for packages, if it has one: find_site.py PREFIX ELSE"""

import site
import sys
from pathlib import Path

if __name__ == "__main__":
    prefix, otherwise = sys.argv[1:]
    # Each is PREFIX/lib/pythonX/NAME.
    print(next((folder for folder in site.getsitepackages() if Path(folder).parents[2] == Path(prefix)), otherwise))
