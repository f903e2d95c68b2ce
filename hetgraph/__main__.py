"""``python -m hetgraph``."""

from hetgraph.cli.app import main

main()
