"""End-to-end user workflows in the browser."""

import io
import zipfile
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.services import (
    assert_ok,
    encode_csv_rows,
    fetch_predictions,
    make_blank_image_bytes,
    make_image_bytes,
    post_images,
)
from tests.web.steps import (
    SPECIAL_DATASET_NAME,
    SPECIAL_GROUP_NAMES,
    add_cases,
    click_button,
    click_link,
    download_file,
    drop_directory,
    expect_http_errors,
    expect_text,
    finish_run,
    make_cases,
    make_file_payload,
    make_scored_rows,
    open_report,
    select_images,
    select_table,
)


def test_special_characters_render_as_text_from_upload_to_report_and_map(visit, page, client, settings):
    dataset = quote(SPECIAL_DATASET_NAME, safe="")
    images, rows = make_cases(range(66))
    images["<b>名前.png"], rows[0]["image"] = images.pop("0.png"), "<b>名前.png"
    visit()
    click_link(page, "Photographs")
    select_images(page, images)
    page.get_by_label("Data set").fill(SPECIAL_DATASET_NAME)
    click_button(page, "Score the photographs")
    expect_text(page, "66 of 66 photographs stored", "no validation results")
    first_prediction = fetch_predictions(client, dataset)[0]
    expect(page.locator(".card").first).to_contain_text(
        f"{first_prediction['image']}{first_prediction['score']:.3f}"
    )
    click_button(page, "Show more")
    expect(page.locator(".card").nth(24)).to_be_focused()

    click_link(page, "Open the data set")
    click_button(page, "Next")
    expect_text(page, "51 to 66 of 66", "<b>名前.png")
    click_link(page, "Labels")
    select_table(page, rows, "labels.csv")
    expect_text(page, "66 rows of 66 patients", "33 as glaucoma", "Attribute: site")
    assert {prediction["label"] for prediction in fetch_predictions(client, dataset)} == {None}
    click_button(page, "Store these values")
    expect_text(page, "198 values added, 0 changed")  # A patient, a label and a site for each of 66 cases.

    click_link(page, "Audit the data set")
    click_button(page, "Run the audit")
    expect(page.locator(".attribute-result h2")).to_have_text(["Site"])
    expect_text(page, SPECIAL_DATASET_NAME, *SPECIAL_GROUP_NAMES)
    report = open_report(page)
    expect(report.locator("h1")).to_have_text(page.locator("h1").inner_text())
    expect(report.locator(".tiles").first).to_have_css("display", "grid")
    expect_text(report, SPECIAL_DATASET_NAME, *SPECIAL_GROUP_NAMES)
    assert "名前" in download_file(page, "CSV").decode()
    assert "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(download_file(page, "Excel"))).namelist()

    click_link(page, SPECIAL_DATASET_NAME)
    click_link(page, "Clusters")
    expect(page.get_by_role("button", name="Find clusters")).to_be_visible()
    assert assert_ok(client.get(f"/clusters/{dataset}/runs")) == {"runs": []}
    click_button(page, "Find clusters")
    expect_text(page, "Waiting for a worker")
    finish_run(client, settings, dataset)
    page.get_by_label("Colour by").select_option("Site")
    expect(page.locator(".legend button")).to_have_text(
        [f"{name} (22)" for name in sorted(SPECIAL_GROUP_NAMES)]
    )
    expect_text(open_report(page, "Open the cluster report"), SPECIAL_DATASET_NAME)

    click_link(page, "Overview")
    expect(page.get_by_role("application", name="Map of 66 cases")).to_be_in_viewport()
    expect(page.locator(".attribute-result .badge")).to_be_in_viewport()
    assert page.locator("main script, main img[src=x]").count() == 0


def test_heat_map_button_toggles_between_image_and_heat_map(visit, page):
    visit("#photographs")
    select_images(page, {"eye.png": make_image_bytes(1)})
    click_button(page, "Score the photographs")
    for expected_alt in ["Heat map of eye.png", "eye.png"]:
        click_button(page, "Heat map")
        expect(page.locator(".card").get_by_role("img")).to_have_attribute("alt", expected_alt)


def test_invalid_files_are_listed_and_valid_files_are_stored(visit, page, client):
    images = {
        "a.png": make_image_bytes(1),
        "broken.png": b"no image",
        "blank.png": make_blank_image_bytes(),
        "unlisted.png": make_image_bytes(2),
    }
    visit("#photographs")
    select_images(page, images)
    rows = [{"image": name, "label": "yes"} for name in list(images)[:3]]
    page.get_by_label("Add a manifest").set_input_files(
        make_file_payload("manifest.csv", encode_csv_rows(rows))
    )
    expect_text(page, "yes = glaucoma")
    click_button(page, "Score the photographs")

    expect_text(
        page, "2 of 4 photographs stored", "broken.png: ", "'unlisted.png' has no row", "Out of scope"
    )
    expect(page.get_by_role("status").filter(has_text="stored")).to_contain_text("2 refused")
    click_button(page, "Remove the manifest")
    expect(page.get_by_label("Add a manifest")).to_be_focused()
    assert {prediction["image"]: prediction["label"] for prediction in fetch_predictions(client)} == {
        "a.png": 1,
        "blank.png": 1,
    }
    expect_http_errors(page, 422)


def select_directory(page, directory):
    page.get_by_label("Choose a folder").set_input_files(directory)


@pytest.mark.parametrize("submit_directory", [select_directory, drop_directory])
def test_files_with_the_same_basename_cannot_match_one_manifest_row(
    visit, page, client, tmp_path, submit_directory
):
    # Nine files separate the two named eye.png, which is more than the first batch holds.
    names = ["a/eye.png", *(f"b/{index}.png" for index in range(9)), "c/eye.png"]
    for seed, name in enumerate(names):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).write_bytes(make_image_bytes(seed))
    rows = [{"image": name, "label": 1} for name in ["eye.png", *names[1:-1]]]
    (tmp_path / "images" / "manifest.csv").write_bytes(encode_csv_rows(rows))
    visit("#photographs")
    submit_directory(page, tmp_path / "images")
    expect_text(page, "11 photographs chosen", "10 rows")
    click_button(page, "Score the photographs")

    expect_text(page, "9 of 11 photographs stored", "2 files could not be used")
    assert {prediction["image"] for prediction in fetch_predictions(client)} == set(names[1:-1])
    expect_http_errors(page, 422)


def test_a_table_is_audited_after_the_user_selects_its_ambiguous_columns(visit, page):
    visit("#audit-table")
    select_table(page, make_scored_rows())

    def set_option(option_label, value):
        page.get_by_label(option_label).fill(value)
        page.get_by_label(option_label).blur()

    def correct_option(option_label, value):
        expect(page.get_by_role("alert")).to_contain_text(f"“{option_label}”")
        expect(page.get_by_label(option_label)).to_have_attribute("aria-invalid", "true")
        set_option(option_label, value)

    correct_option("Score column", "old")
    # A table without labels is valid, so the unrecognized label column is no error.
    expect_text(page, "0 labelled")
    set_option("Label column", "Finding")
    correct_option("Values for glaucoma", "sick")
    expect_text(page, "sick = glaucoma, clear = no glaucoma")
    page.get_by_label("Use Ward, floor as an attribute").click()
    expect_text(page, "Attribute: ward_floor")
    click_button(page, "Run the audit")

    expect(page.locator(".attribute-result .badge")).to_have_text(["Disparity"])
    # North has all 60 positives flagged and South 30 of 60.
    expect_text(page, "misses more disease for South than for North", "Sensitivity is 50.0% against 100.0%")
    click_link(page, "Audits")
    page.get_by_role("link", name="Audit, ").click()
    expect_text(page, "differs by ward floor")
    expect_http_errors(page, 422)


@pytest.mark.parametrize(
    ("audit_kind", "expected"),
    [("quarter", ["2025-Q1", "2025-Q2"]), ("compare", ["75.0% → 100.0%", "“new” is better"])],
)
def test_a_table_is_audited_over_time_and_its_columns_compared(visit, page, audit_kind, expected):
    standard_names = {"old": "score", "Finding": "label", "Ward, floor": "site"}
    rows = [
        {standard_names.get(name, name): value for name, value in row.items()} for row in make_scored_rows()
    ]
    rows = [row | {"label": int(row["label"] == "sick")} for row in rows]
    visit("#audit-table")
    select_table(page, rows)
    page.get_by_label("Question").select_option(audit_kind)
    if audit_kind == "compare":
        page.get_by_label("The other model's column").select_option("new")
    click_button(page, "Run the audit")
    expect_text(page, *expected)


def test_two_stored_models_are_compared_and_their_cards_shown(visit, page, client):
    add_cases(client, range(30))
    assert_ok(post_images(client, *make_cases(range(30)), model="other"))
    visit("#audit-dataset?dataset=default")
    page.get_by_label("Question").select_option("compare")
    click_button(page, "Run the audit")
    expect_text(page, "Comparison of default · tiny · other", "Both scored the same 30 cases of 30 patients")
    click_link(page, "Models")
    expect(page.locator(".model-card").last).to_contain_text("seed 1")


def test_options_are_saved_and_a_case_shows_its_history(visit, page, client):
    add_cases(client, [1])
    assert_ok(client.post("/datasets/default/corrections", json={"rows": [{"image": "1.png", "label": 0}]}))
    visit("#cases?dataset=default")
    click_button(page, "1.png")
    expect(page.get_by_role("dialog").get_by_role("row").last).to_contain_text(
        "LabelGlaucomaNo glaucomaCorrection"
    )
    expect(page.get_by_role("img", name="1.png")).to_be_visible()
    click_button(page, "Close")

    click_link(page, "Options")
    page.get_by_label("Keep a thumbnail").uncheck()
    page.get_by_label("Give no score").uncheck()
    page.once("dialog", lambda dialog: dialog.accept())
    click_button(page, "Save the options")
    expect_text(page, "Saved.")
    options = assert_ok(client.get("/datasets/default"))
    assert (options["keep_thumbnails"], options["scope_check"]) == (False, False)


def test_a_new_dataset_starts_with_no_predictions_by_any_model(visit, page, client):
    visit("#datasets")
    page.get_by_text("New data set").click()
    page.get_by_label("Name").fill("clinic")
    click_button(page, "Create")
    click_link(page, "Cases")
    expect_text(page, "No case has a score yet")
    assert fetch_predictions(client, "clinic", model="tiny") == []
