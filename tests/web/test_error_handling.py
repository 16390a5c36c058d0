"""Delayed and failed responses, and navigation while a request is in flight."""

from playwright.sync_api import expect

from tests.support.services import assert_ok, make_image_bytes, wait_until
from tests.web.steps import (
    add_cases,
    click_button,
    click_link,
    drop_directory,
    expect_http_errors,
    expect_text,
    finish_run,
    make_scored_rows,
    select_images,
    select_table,
)


class PausedRequest:
    """Intercepts the next request that matches `pattern`, and blocks it until `release_response`."""

    def __init__(self, page, pattern):
        self.page, self.route = page, None
        page.route(pattern, self.intercept_route)

    def intercept_route(self, route):
        if self.route:
            route.fallback()
        else:
            self.route = route

    def wait_for_request(self):
        # Playwright runs the handler only during a call to the browser.
        return wait_until(lambda: self.page.title() is not None and self.route)

    def release_response(self, status=None):
        """Forward the request, or respond with `status` if given, and wait until the page has rendered."""
        route = self.wait_for_request()
        with self.page.expect_response(lambda response: response.request == route.request) as response:
            route.fulfill(status=status) if status else route.fallback()
        if not status:
            response.value.body()
        self.page.evaluate(
            "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
        )


def test_pagination_ignores_clicks_while_a_page_is_loading(visit, page, client):
    add_cases(client, range(101))
    visit("#cases?dataset=default")
    click_button(page, "Next")
    expect_text(page, "51 to 100")
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    last_page_request = PausedRequest(page, "**/predictions?*")
    click_button(page, "Next")
    page.get_by_role("button", name="Previous").click(force=True)
    last_page_request.release_response()
    expect_text(page, "101 to 101")
    assert len(requested_urls) == 1


def test_stale_preview_error_is_ignored_and_invalid_option_preserves_checkboxes(visit, page):
    rows = [
        {"score": row["old"], "label": index % 2, "ward": "A"} for index, row in enumerate(make_scored_rows())
    ]
    visit("#audit-table")
    select_table(page, rows)
    page.get_by_label("Use ward as an attribute").click()
    expect_text(page, "Attribute: ward")
    page.get_by_text("Choose columns and labels").click()

    def set_option(name, value):
        page.get_by_label(name).fill(value)
        page.get_by_label(name).blur()

    set_option("Label column", "typo")
    expect_text(page, "no column 'typo'")
    expect(page.get_by_label("Use ward as an attribute")).to_be_checked()
    stale_request = PausedRequest(page, "**/tables/preview")
    set_option("Label column", "ward")
    stale_request.wait_for_request()
    set_option("Label column", "label")
    expect_text(page, "Attribute: ward")
    stale_request.release_response()
    expect(page.locator("[aria-invalid], .error-box")).to_have_count(0)
    expect_http_errors(page, 422)


def test_task_that_fails_after_navigation_shows_a_notice(visit, page, client):
    add_cases(client, [1])
    visit("#labels?dataset=default")
    store_request, upload_request = (
        PausedRequest(page, "**/corrections/table"),
        PausedRequest(page, "**/predict"),
    )
    select_table(page, [{"image": "unknown.png", "label": 1}])
    click_button(page, "Store these values")
    click_link(page, "Photographs")
    select_images(page, {"eye.png": make_image_bytes(1)})
    click_button(page, "Score the photographs")
    click_link(page, "Models")
    expect_text(page, "What to know about each model")

    store_request.release_response()
    expect(page.get_by_role("alert")).to_contain_text("“Store these values” failed.Some rows name no case")
    click_button(page, "Dismiss")
    upload_request.release_response(403)
    expect(page.get_by_role("alert")).to_contain_text("The upload of photographs stopped.The request failed")
    expect_http_errors(page, 422, 403)


def test_task_that_completes_after_navigation_does_not_change_the_current_view(visit, page, client, settings):
    add_cases(client, range(24))
    finish_run(client, settings)
    add_cases(client, [24])
    visit("#clusters?dataset=default")
    assign_request, create_request = (
        PausedRequest(page, "**/assign?*"),
        PausedRequest(page, "**/datasets/clinic"),
    )
    click_button(page, "Assign the new cases")
    click_link(page, "Data sets")
    page.get_by_text("New data set").click()
    page.get_by_label("Name").fill("clinic")
    assign_request.release_response()
    expect(page.get_by_label("Name")).to_have_value("clinic")

    click_button(page, "Create")
    click_link(page, "Models")
    create_request.release_response()
    assert page.url.endswith("#models")


def test_run_polling_continues_after_a_failed_request(visit, page, client, settings):
    add_cases(client, range(24))
    client.post("/clusters/default", json={})
    visit("#clusters?dataset=default")
    expect_text(page, "Waiting for a worker")
    PausedRequest(page, "**/runs").release_response(502)
    expect_text(page, "failed with status 502")
    finish_run(client, settings)
    expect(page.get_by_role("application")).to_be_visible()
    expect_http_errors(page, 502)


def test_error_is_shown_with_other_results_and_scrolled_into_the_viewport(visit, page, client):
    add_cases(client, range(6))
    assert_ok(client.post("/audit", json={}))
    runs_request = PausedRequest(page, "**/runs")
    visit()
    runs_request.release_response(500)
    expect_text(page, "Overall AUC", "failed with status 500")

    click_link(page, "Groups and files")
    csv_request = PausedRequest(page, "**/tables?format=csv*")
    click_button(page, "CSV")
    with page.expect_download():
        click_button(page, "Excel")
    csv_request.release_response(502)
    expect_text(page, "failed with status 502")

    visit("#audit-dataset?dataset=default")
    page.get_by_label("Site", exact=True).uncheck()
    button = page.get_by_role("button", name="Run the audit")
    bounds = button.bounding_box()
    page.set_viewport_size({"width": 1280, "height": round(bounds["y"] + bounds["height"])})
    button.click()
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    expect_http_errors(page, 500, 502)


def test_upload_view_does_not_wait_for_the_dataset_list_and_stop_preserves_focus(visit, page, tmp_path):
    listing_request, batch_request = PausedRequest(page, "**/datasets?*"), PausedRequest(page, "**/predict")
    visit("#photographs")
    (tmp_path / "empty").mkdir()
    drop_directory(page, tmp_path / "empty")
    expect_text(page, "contains no files")
    listing_request.release_response()

    select_images(page, {f"{index}.png": make_image_bytes(index) for index in range(9)})
    click_button(page, "Score the photographs")
    click_button(page, "Stop")
    expect_text(page, "Stopping")
    batch_request.release_response()
    expect_text(page, "Send them again")
    expect(page.locator("p:focus")).to_contain_text("8 of 9 photographs stored")
