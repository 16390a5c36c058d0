"""`python -m service.cli`, which a server runs to start its worker process."""

from service.cli.main import main

main()
