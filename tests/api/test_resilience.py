import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event, Semaphore

import httpx
import psutil
import pytest

from service.api.middleware.logs import JsonFormatter
from service.settings import Settings
from service.workflows import context
from service.workflows.ingest import predict
from tests.support.services import (
    assert_ok,
    assert_problem,
    create_http_client,
    fetch_predictions,
    make_image_bytes,
    make_image_cohort,
    post_images,
    serve_in_subprocess,
    serve_in_thread,
    wait_until,
)


def test_full_disk_returns_503_until_space_is_freed(tmp_path, tiny_models):
    with (
        serve_in_subprocess(tmp_path, "--model", tiny_models[0]) as (process, url),
        create_http_client(url) as client,
    ):
        assert_ok(post_images(client, {"before.png": make_image_bytes(1)}))
        server = psutil.Process(process.pid)
        original_limits = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (20_000, original_limits[1]))
        assert "database" in assert_problem(post_images(client, {"during.png": make_image_bytes(2)}), 503)
        assert "disk space" in assert_problem(post_images(client, {"large.png": bytes(3_000_000)}), 503)
        assert_problem(client.get("/readyz"), 503)
        assert_ok(client.get("/livez"))

        server.rlimit(psutil.RLIMIT_FSIZE, original_limits)
        assert_ok(client.get("/readyz"))
        assert_ok(post_images(client, {"after.png": make_image_bytes(3)}))
        assert [item["image"] for item in fetch_predictions(client)] == ["before.png", "after.png"]


def test_unreachable_database_returns_503_until_it_recovers(client, store_settings, request):
    assert_ok(post_images(client, {"before.png": make_image_bytes(1)}))
    if store_settings.database_url:
        cluster = request.getfixturevalue("postgres")
        stop_database, start_database = cluster.stop, cluster.start
    else:
        home, renamed_directory = store_settings.home, store_settings.home.with_name("away")
        stop_database, start_database = (
            lambda: home.rename(renamed_directory),
            lambda: renamed_directory.rename(home),
        )

    stop_database()
    try:
        response = post_images(client, {"during.png": make_image_bytes(2)})
        assert "database" in assert_problem(response, 503)
        assert "retry-after" in response.headers
        assert_problem(client.get("/readyz"), 503)
        assert_ok(client.get("/livez"))
    finally:
        start_database()
    assert_ok(client.get("/readyz"))
    assert [item["image"] for item in fetch_predictions(client)] == ["before.png"]


def test_replicas_that_start_together_migrate_once_and_store_one_upload_once(new_store_settings, tiny_models):
    def start_replica(stack):
        server = serve_in_subprocess(
            new_store_settings.home,
            "--model",
            tiny_models[0],
            FAIRFUNDUS_DATABASE_URL=new_store_settings.database_url or "",
        )
        return stack.enter_context(create_http_client(stack.enter_context(server)[1]))

    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        replicas = list(pool.map(start_replica, [stack] * 2))
        first, second = pool.map(
            lambda replica: assert_ok(post_images(replica, *make_image_cohort(30))), replicas
        )
        assert first == second
        assert len(fetch_predictions(replicas[0])) == 30


def test_sigterm_lets_an_in_flight_request_finish(tmp_path, tiny_models):
    with serve_in_subprocess(tmp_path, "--model", tiny_models[0]) as (process, url):
        body = json.dumps({"rows": [{"score": 0.5, "label": 1}]}).encode()
        with (
            socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection,
            connection.makefile("rb") as response,
        ):
            connection.sendall(
                b"POST /audit HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert b"100" in response.readline()
            process.terminate()
            time.sleep(0.5)
            connection.sendall(body)
            assert b"200 OK" in response.read()
        assert process.wait() == 0


def test_full_queue_returns_429_and_other_queues_continue(tmp_path, tiny_models, monkeypatch):
    request_semaphore, release_event = Semaphore(0), Event()
    ingest_images = predict.ingest_images

    def block_ingestion(*arguments):
        request_semaphore.release()
        release_event.wait()
        return ingest_images(*arguments)

    monkeypatch.setattr(predict, "ingest_images", block_ingestion)
    with (
        serve_in_thread(Settings(home=tmp_path, max_queue=2), tiny_models) as client,
        ThreadPoolExecutor(2) as pool,
    ):
        blocked_requests = [
            pool.submit(post_images, client, {"a.png": make_image_bytes(seed)}) for seed in range(2)
        ]
        try:
            assert request_semaphore.acquire(timeout=60) and request_semaphore.acquire(timeout=60)  # noqa: PT018
            rejected = post_images(client, {"a.png": make_image_bytes(3)})
            assert_problem(rejected, 429)
            assert int(rejected.headers["retry-after"]) > 0
            assert_ok(client.post("/audit", json={"rows": [{"score": 0.5, "label": 1}]}))
        finally:
            release_event.set()
        assert [item.result().status_code for item in blocked_requests] == [200, 200]
        wait_until(lambda: post_images(client, {"a.png": make_image_bytes(3)}).is_success)


@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
def test_unhandled_exception_is_logged_by_request_id_without_patient_data(client, monkeypatch, caplog):

    patient = "-".join(["patient", "17"])

    def raise_error(_context, _dataset):
        raise ValueError(patient)

    monkeypatch.setattr(context, "list_models", raise_error)
    response = client.get("/models")
    (line,) = [JsonFormatter().format(record) for record in caplog.records if record.exc_info]

    assert json.loads(line)["request_id"] in assert_problem(response, 500)
    assert json.loads(line)["error"] == "ValueError"
    assert patient not in line + response.text
