"""`fairfundus demo`."""

from typing import Annotated

from typer import Option

from service.cli.options import DEFAULT_MODEL, DEFAULT_PORT, Port


def demo(
    port: Port = DEFAULT_PORT,
    model: Annotated[str, Option(help="A built-in name or a bundle directory.")] = DEFAULT_MODEL,
) -> None:
    """Start a service on a temporary store, then upload, audit and cluster synthetic images.

    \b
    fairfundus demo --port 9000
    """
    from pathlib import Path
    from tempfile import TemporaryDirectory
    from threading import Event, Thread

    from service.api.server import open_server
    from service.cli.commands.serve import exit_on_sigterm
    from service.cli.demo.synthetic import INTRODUCTION, run_synthetic_study
    from service.cli.results import print_record
    from service.cli.upload.client import Client
    from service.console import stdout_console
    from service.settings import read_settings

    exit_on_sigterm()
    with TemporaryDirectory(prefix="fairfundus-demo-") as directory:
        settings = read_settings(
            home=Path(directory) / "home", database_url=None, worker=True, access_log=None, embedder="none"
        )
        with (
            open_server(settings, [model], host="127.0.0.1", port=port) as server,
            Client(server.url) as client,
        ):
            server_thread = Thread(target=server.run)
            server_thread.start()
            try:
                stdout_console.print(INTRODUCTION)
                record = run_synthetic_study(client, Path(directory))
                print_record(record)
                stdout_console.print(f"\nReport: {server.url}/audits/{record.id}/report", soft_wrap=True)
                stdout_console.print(f"Explore the cohort at {server.url}/ (Ctrl+C to stop).", soft_wrap=True)
                Event().wait()
            finally:
                server.stop()
                server_thread.join()
