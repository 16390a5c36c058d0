import pytest

from tests.support.browser import chromium, page  # noqa: F401
from tests.support.services import serve_in_thread

TIMEOUT_MS = 60_000


@pytest.fixture
def settings(create_store, tmp_path):
    return create_store("sqlite", tmp_path / "home").model_copy(update={"worker": False})


@pytest.fixture
def client(settings, tiny_models):
    """Yield a client of a server with no worker, so that the test controls when a cluster run executes."""
    with serve_in_thread(settings, tiny_models) as client:
        yield client


@pytest.fixture
def visit(client, page):  # noqa: F811
    """Yield a function that opens a route. On teardown, assert that no requested URL contains a patient id."""
    from playwright.sync_api import expect

    expect.set_options(timeout=TIMEOUT_MS)
    page.context.set_default_timeout(TIMEOUT_MS)
    urls = []
    page.context.on("request", lambda request: urls.append(request.url))
    page.on("framenavigated", lambda frame: urls.append(frame.url))
    yield lambda route="": page.goto(f"{client.base_url}/{route}")
    assert not [url for url in urls if "MRN" in url]
    page.goto("about:blank")  # Unload before the server stops, so that no in-flight request fails.
