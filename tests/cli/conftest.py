"""A fixture that runs the `fairfundus` command in the test process."""

import sys
from dataclasses import dataclass

import pytest

from service.cli.main import main


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def fairfundus(monkeypatch, capfd):
    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["fairfundus", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capfd.readouterr())

    return run_command
