"""Redraw a run's plots and report: the same as `hoggfit plots`."""

import sys

from hoggfit.cli import main

if __name__ == "__main__":
    sys.exit(main(["plots", *sys.argv[1:]]))
