"""Real servers for tests, and the small images and requests that the tests send them."""

import csv
import io
import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import httpx
import numpy as np
from PIL import Image

from service.api.server import open_server
from service.store.database import open_database
from service.workflows.clusters import jobs

FAIRFUNDUS_EXECUTABLE = Path(sys.executable).parent / "fairfundus"


def create_http_client(url):
    # The test servers have no TLS, and loading the CA certificates takes longer than most requests.
    return httpx.Client(
        base_url=url, timeout=600, trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


def build_environment(settings):
    """Return the environment variables that make a command use the store of `settings`."""
    return os.environ | {
        "FAIRFUNDUS_HOME": str(settings.home),
        "FAIRFUNDUS_DATABASE_URL": settings.database_url or "",
    }


@contextmanager
def serve_in_thread(settings, models):
    """Run a server in a thread, and yield an HTTP client for it."""
    with open_server(settings, [str(model) for model in models], host="127.0.0.1", port=0) as server:
        thread = Thread(target=server.run)
        thread.start()
        try:
            with create_http_client(server.url) as client:
                yield client
        finally:
            server.stop()
            thread.join()


@contextmanager
def serve_in_subprocess(home, *arguments, **environment):
    """Run `fairfundus serve`, and yield the process and its URL."""
    env = os.environ | {"FAIRFUNDUS_HOME": str(home)} | environment
    command = [FAIRFUNDUS_EXECUTABLE, "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready_line = next(line for line in process.stderr if "ready at" in line)
            Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            yield process, json.loads(ready_line)["message"].split()[-1]
        finally:
            process.terminate()
            process.wait()


def make_image_bytes(seed, format="PNG"):
    """Return a 48x48 colour image file that is determined by `seed`."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return encode_image_bytes(Image.fromarray(blocks).resize((48, 48)), format)


def make_blank_image_bytes():
    return encode_image_bytes(Image.new("RGB", (48, 48)))


def encode_image_bytes(image, format="PNG"):
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()


def encode_csv_rows(rows):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue().encode()


def post_images(client, images, manifest=None, path="/predict", **fields):
    """Post `images` ({name: bytes} or pairs) and the `manifest` rows to `path`, and return the response."""
    files = [("files", pair) for pair in (images.items() if isinstance(images, dict) else images)]
    if manifest:
        files.append(("manifest", ("manifest.csv", encode_csv_rows(manifest))))
    return client.post(path, files=files, data=fields)


def assert_ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def assert_problem(response, status):
    """Assert that `response` is an RFC 9457 problem with `status`, and return its `detail`."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert response.json()["status"] == status
    return response.json()["detail"]


def get_errors(response, status):
    """Assert that `response` is a problem with `status`, and return the code and location of each of its errors."""
    assert_problem(response, status)
    return strip_messages(response.json()["errors"])


def strip_messages(errors):
    return [{name: value for name, value in error.items() if value and name != "message"} for error in errors]


def fetch_predictions(client, dataset="default", **query):
    return assert_ok(client.get(f"/datasets/{dataset}/predictions", params={"limit": 1000} | query))["items"]


def make_image_cohort(count):
    """Return `count` images and their manifest: two eyes per patient, both sexes, two sites and both labels."""
    images = {f"{index}.png": make_image_bytes(index) for index in range(count)}
    manifest = [
        {
            "image": name,
            "patient_id": f"p{index // 2}",
            "label": int(index % 3 == 0),
            "sex": ["Female", "Male"][index // 2 % 2],
            "site": ["North", "South"][index // 4 % 2],
            "age": 40 + index // 2,
            "date": f"2025-{index // 2 % 6 + 1:02}-15",
        }
        for index, name in enumerate(images)
    ]
    return images, manifest


def encode_npz_arrays(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def upload_embeddings(client, file, dataset="default", manifest=None, **fields):
    files = {"file": ("embeddings", file)} | ({"manifest": manifest} if manifest else {})
    return client.post(f"/datasets/{dataset}/embeddings", files=files, data=fields)


def wait_until(condition, timeout=180):
    """Poll `condition` and return its first truthy value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {timeout} seconds"
        time.sleep(0.05)
    return value


def wait_for_clusters(client, dataset="default", **query):
    """Wait for the cluster run to finish, and return its clusters."""
    response = wait_until(
        lambda: (
            (latest_response := client.get(f"/clusters/{dataset}", params=query)).status_code != 202
            and latest_response
        )
    )
    return assert_ok(response)


def execute_queued_run(settings, run_id, on_progress=lambda *_: None):
    with open_database(settings) as database:
        jobs.execute_cluster_run(database, run_id, on_progress)


def execute_cluster_run(client, settings, on_progress=lambda *_: None, **run_settings):
    """Start a run of the dataset `default` on a server with no worker, execute it here, and return its id."""
    run_id = client.post("/clusters/default", json=run_settings).json()["run_id"]
    execute_queued_run(settings, run_id, on_progress)
    return run_id
