"""`python -m shipbench`."""

from shipbench.cli import main

main()
