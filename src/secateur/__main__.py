"""`python -m secateur`."""

from secateur.cli import program

raise SystemExit(program())
