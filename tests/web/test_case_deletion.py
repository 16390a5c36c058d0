"""Deleting a case from its dialog."""

from playwright.sync_api import expect

from tests.support.services import fetch_predictions
from tests.web.steps import add_cases, click_button


def test_a_case_is_deleted_only_after_confirmation(visit, page, client):
    add_cases(client, range(3))
    visit("#cases?dataset=default")
    click_button(page, "1.png")
    page.once("dialog", lambda dialog: dialog.dismiss())
    click_button(page, "Delete this case")
    assert len(fetch_predictions(client)) == 3

    page.once("dialog", lambda dialog: dialog.accept())
    click_button(page, "Delete this case")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("button", name=".png")).to_have_text(["0.png", "2.png"])
    assert [prediction["image"] for prediction in fetch_predictions(client)] == ["0.png", "2.png"]
