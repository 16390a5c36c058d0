import json
import socket
import stat
import sys

import pytest

from service.api.middleware.logs import open_access_log
from service.api.server import open_server
from service.errors import UnavailableError
from service.settings import Settings


def test_standard_output_may_be_a_socket(monkeypatch):
    writer, reader = socket.socketpair()
    with writer, reader, writer.makefile("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        with open_access_log(Settings(access_log="/dev/stdout")) as access_log:
            access_log.info("request")
        assert json.loads(reader.recv(1000))["message"] == "request"


def test_log_has_mode_0600_after_it_is_rotated(tmp_path):
    with open_access_log(Settings(access_log=tmp_path / "log")) as access_log:
        (tmp_path / "log").rename(tmp_path / "log.1")
        access_log.info("request")
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_unwritable_log_stops_the_server_at_start_with_the_cause(tmp_path):
    settings = Settings(home=tmp_path, access_log=tmp_path / "missing/log")
    with (
        pytest.raises(UnavailableError, match=r"access log .* No such file"),
        open_server(settings, [], host="127.0.0.1", port=0),
    ):
        pass
