"""Fit the ladder of models and log it: the same as `hoggfit train`."""

import sys

from hoggfit.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
