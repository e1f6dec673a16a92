"""`python -m salzoo`."""

from salzoo.cli import main

main()
