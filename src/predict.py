"""Score rows from a stored posterior: the same as `hoggfit predict`."""

import sys

from hoggfit.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
