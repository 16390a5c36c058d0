"""Entry point for `python -m training`, which `torchrun` uses."""

from training.cli import main

main()
