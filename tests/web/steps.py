"""Browser actions, assertions and test data shared by the tests of the web page."""

import numpy as np
from playwright.sync_api import expect

from tests.support.services import (
    assert_ok,
    encode_csv_rows,
    execute_queued_run,
    make_image_bytes,
    post_images,
)

SPECIAL_GROUP_NAMES = ["<script>alert(1)<", "$x^$", "名前"]
SPECIAL_DATASET_NAME = "<img src=x> $x^$ 名前 #?%"


def make_file_payload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_link(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def select_images(page, images):
    page.get_by_label("Choose photographs").set_input_files(
        [make_file_payload(*pair) for pair in images.items()]
    )


def select_table(page, rows, name="scores.csv"):
    page.get_by_label("Choose a table").set_input_files(make_file_payload(name, encode_csv_rows(rows)))


def drop_directory(page, directory):
    bounds = page.locator(".drop-zone").bounding_box()
    drag_event = {
        "x": bounds["x"] + 20,
        "y": bounds["y"] + 20,
        "data": {"items": [], "files": [str(directory)], "dragOperationsMask": 1},
    }
    cdp_session = page.context.new_cdp_session(page)
    for event_type in ("dragEnter", "dragOver", "drop"):
        cdp_session.send("Input.dispatchDragEvent", {"type": event_type, **drag_event})


def expect_text(page, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)


def download_file(page, button_name):
    """Click the button named `button_name` and return the bytes of the downloaded file."""
    with page.expect_download() as download:
        click_button(page, button_name)
    return download.value.path().read_bytes()


def open_report(page, link_name="Open the report"):
    with page.context.expect_page() as tab:
        click_link(page, link_name)
    expect(tab.value.locator("h1")).to_be_visible()
    page.bring_to_front()  # A background tab renders one frame per second, and a click waits for two.
    return tab.value


def expect_http_errors(page, *statuses):
    """Assert that the browser logged an error for each of `statuses`, and remove those from `page.errors`."""
    for status in statuses:
        http_errors = [error for error in page.errors if f"status of {status}" in error]
        assert http_errors
        page.errors[:] = [error for error in page.errors if error not in http_errors]


def make_cases(indices):
    """Return one image per patient and the manifest rows, with `SPECIAL_GROUP_NAMES` as the sites."""
    images = {f"{index}.png": make_image_bytes(index) for index in indices}
    rows = [
        {
            "image": f"{index}.png",
            "patient_id": f"MRN{index}",
            "label": index % 2,
            "site": SPECIAL_GROUP_NAMES[index % 3],
        }
        for index in indices
    ]
    return images, rows


def add_cases(client, indices):
    assert_ok(client.put("/datasets/default", json={"keep_thumbnails": True}))
    return assert_ok(post_images(client, *make_cases(indices)))["predictions"]


def finish_run(client, settings, dataset="default"):
    """Execute the queued cluster run of `dataset`, or a run with default settings if none is queued."""
    execute_queued_run(settings, client.get(f"/clusters/{dataset}").json()["run_id"])


def make_scored_rows():
    """Return rows over two quarters. `old` separates the labels only at North, and `new` at both wards."""
    noise = np.random.default_rng(0).uniform(0, 0.4, 240)
    return [
        {
            "patient_id": f"MRN{index}",
            "Finding": ["clear", "sick"][index % 2],
            "old": noise[index] + 0.6 * (index % 2 if index < 120 else index // 2 % 2),
            "new": noise[index] + 0.6 * (index % 2),
            "Ward, floor": "North" if index < 120 else "South",
            "date": f"2025-0{1 + 3 * (index // 4 % 2)}-15",
        }
        for index in range(240)
    ]
