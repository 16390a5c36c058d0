"""Benchmark steps for every feature of the web page, in headless Chromium.

A step performs one user action and returns when the result is painted. It fails if the page shows an error, or if
the main thread is blocked or no progress indicator is visible for more than `MAX_SILENCE_SECONDS`.
"""

import shutil
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import expect, sync_playwright

from benchmarks.support.cohorts import store_cohort
from benchmarks.support.terminal import MAX_SILENCE_SECONDS, SilenceError
from tests.support.browser import CHROMIUM_OFFLINE_FLAGS
from tests.support.services import assert_ok, upload_embeddings
from tests.web.steps import click_button, click_link, download_file

TIMEOUT_MS = 900_000

# Runs in each tab before the page's own scripts. A delayed timer indicates a blocked main thread.
MONITOR_SCRIPT = """
let lastTickTime = 0, lastProgressTime = 0, maxSeconds = { blocked: 0, silent: 0 };
const isOnScreen = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return element.checkVisibility({ opacityProperty: true }) && bottom > 0 && top < innerHeight;
};
const recordTick = () => {
  const now = performance.now();
  maxSeconds.blocked = Math.max(maxSeconds.blocked, (now - (lastTickTime || now)) / 1000);
  maxSeconds.silent = Math.max(maxSeconds.silent, (now - lastProgressTime) / 1000);
  lastTickTime = now;
  if ([...document.querySelectorAll("progress")].some(isOnScreen)) lastProgressTime = now;
};
setInterval(recordTick, 50);
window.resetMonitor = () => {
  lastTickTime = lastProgressTime = performance.now();
  maxSeconds = { blocked: 0, silent: 0 };
};
window.waitForPaint = async (selector, text, timeoutMs) => {
  const isShown = () => !document.querySelector("progress")
    && [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text));
  for (const deadline = performance.now() + timeoutMs; ; ) {
    await new Promise(requestAnimationFrame);
    const errorBox = document.querySelector(".error-box");
    if (errorBox) throw new Error(`The page shows an error: ${errorBox.textContent}`);
    if (isShown()) break;
    if (performance.now() > deadline) throw new Error(`Timed out waiting for "${text}" in ${selector}.`);
  }
  await new Promise((resolve) => setTimeout(resolve));
  recordTick();
  return maxSeconds;
};
"""


def generate_steps(trial):
    with trial.start_service() as client, open_page(str(client.base_url)) as page:
        yield make_step(page, "first load", partial(page.goto, "/"), "main", "There is no audit yet")
        yield from generate_upload_steps(page, trial)
        yield from generate_table_audit_steps(page, trial)
        store_cohort(trial.settings, "stored", trial.rows)
        yield from generate_listing_steps(page)
        yield from generate_stored_audit_steps(page)
        yield from generate_download_steps(page)
        assert_ok(upload_embeddings(client, trial.embeddings_file, "stored"))
        yield from generate_cluster_steps(page)
        yield from generate_monitoring_steps(page)
        yield from generate_label_steps(page, trial)


def generate_upload_steps(page, trial):
    count_text = f"{len(trial.manifest):,}"
    open_view(page, "photographs")
    select_files = partial(page.get_by_label("Choose a folder").set_input_files, trial.write_images())
    yield make_step(page, "choosing a folder", select_files, "main", f"{count_text} rows")
    page.get_by_label("Data set").fill("photographs")
    expected_text = f"{count_text} of {count_text} photographs stored"
    submit_form = partial(click_button, page, "Score the photographs")
    yield make_step(page, "upload of a folder", submit_form, "main", expected_text)


def generate_table_audit_steps(page, trial):
    open_view(page, "audit-table")
    select_files = partial(page.get_by_label("Choose a table").set_input_files, trial.write_scores())
    yield make_step(page, "table reading", select_files, "main", f"{len(trial.rows):,} rows")
    yield make_step(page, "audit of a CSV", partial(click_button, page, "Run the audit"), ".attribute-result")


def generate_listing_steps(page):
    yield make_step(page, "listing data sets", partial(click_link, page, "Data sets"), "th", "stored")
    yield make_step(page, "listing, first page", partial(click_link, page, "stored"), ".pager", "1 to 50 of")
    yield make_step(page, "listing, next page", partial(click_button, page, "Next"), ".pager", "51 to 100 of")


def generate_stored_audit_steps(page):
    kinds = {"series, eight quarters": "quarter", "comparison": "compare", "audit of stored rows": "audit"}
    for feature, audit_kind in kinds.items():
        open_view(page, "audit-dataset?dataset=stored")
        page.get_by_label("Question").select_option(audit_kind)
        yield make_step(page, feature, partial(click_button, page, "Run the audit"), ".attribute-result")


def generate_download_steps(page):
    yield make_report_step(page, "report", "Open the report")
    yield make_step(page, "export as CSV", partial(download_file, page, "CSV"))
    yield make_step(page, "export as xlsx", partial(download_file, page, "Excel"))


def generate_monitoring_steps(page):
    open_view(page, "policy?dataset=stored")
    page.get_by_label("Minimum sensitivity").fill("0.85")
    yield make_step(page, "policy", partial(click_button, page, "Preview"), "button", "Adopt this policy")
    click_button(page, "Adopt this policy")
    wait_for_paint(page, "main", "Version 1")
    yield make_step(page, "trends", partial(click_link, page, "Trends"), ".trend-chart")
    open_view(page, "options?dataset=photographs")
    yield make_step(page, "drift", partial(click_link, page, "Drift"), "main .badge")


def generate_label_steps(page, trial):
    path, count_text = trial.directory / "labels.csv", f"{len(trial.rows):,}"
    trial.inverted_labels.write_csv(path)
    open_view(page, "labels?dataset=stored")
    page.get_by_label("Choose a table").set_input_files(path)
    wait_for_paint(page, "main", f"{count_text} rows")
    submit_form = partial(click_button, page, "Store these values")
    yield make_step(page, "label updates", submit_form, ".success", f"{count_text} changed")


def generate_cluster_steps(page):
    open_view(page, "clusters?dataset=stored")
    yield make_step(page, "clustering", partial(click_button, page, "Find clusters"), ".plot")
    expect(page.get_by_role("cell", name="uploaded", include_hidden=True)).to_be_attached()
    open_view(page, "options?dataset=stored")
    yield make_step(page, "map", partial(click_link, page, "Clusters"), ".plot")
    yield make_report_step(page, "cluster report", "Open the cluster report")
    yield make_step(page, "sampling", partial(download_file, page, "Save the subset"))
    submit_form = partial(click_button, page, "Search for a hidden failure")
    yield make_step(page, "hidden failures", submit_form, "form .badge")


def make_step(page, feature, action, selector="main", text=""):
    """Return `feature` and a step that runs `action` and waits for `text` in an element matching `selector`."""

    def run_step():
        page.evaluate("resetMonitor()")
        action()
        check_responsiveness(feature, wait_for_paint(page, selector, text))

    return feature, run_step


def make_report_step(page, feature, link_name):
    def run_step():
        with page.context.expect_page() as tab:
            click_link(page, link_name)
        with tab.value as report_page:
            check_responsiveness(feature, wait_for_paint(report_page, "h1"))

    return feature, run_step


def wait_for_paint(page, selector, text=""):
    """Wait for `text` in `selector`. Playwright's waits poll up to 1 s apart, which is too coarse for timing."""
    return page.evaluate("(args) => waitForPaint(...args)", [selector, text, TIMEOUT_MS])


def check_responsiveness(feature, max_seconds):
    for kind, failure_description in {"blocked": "was blocked", "silent": "showed no progress"}.items():
        if max_seconds[kind] > MAX_SILENCE_SECONDS:
            raise SilenceError(
                f"{feature}: the page {failure_description} for {max_seconds[kind]:.1f} s; "
                f"the limit is {MAX_SILENCE_SECONDS} s."
            )


def open_view(page, view):
    page.goto("about:blank")
    page.goto(f"/#{view}")
    wait_for_paint(page, "h1")


@contextmanager
def open_page(url, **options):
    executable = shutil.which("chromium")
    if not executable:
        raise RuntimeError("`chromium` is not on PATH. Install it to run the web page benchmarks.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=CHROMIUM_OFFLINE_FLAGS) as browser,
    ):
        context = browser.new_context(base_url=url, viewport={"width": 1280, "height": 900}, **options)
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(MONITOR_SCRIPT)
        yield context.new_page()
