from service.settings import Settings
from tests.support.services import (
    assert_ok,
    fetch_predictions,
    make_image_cohort,
    post_images,
    serve_in_thread,
)


def test_erase_removes_a_case_then_patients_then_the_dataset(fairfundus, tmp_path, tiny_models):
    with serve_in_thread(Settings(home=tmp_path / "home"), tiny_models[:1]) as client:
        case_id = assert_ok(post_images(client, *make_image_cohort(6)))["predictions"][0]["id"]
        options = "--dataset", "default", "--url", client.base_url

        assert fairfundus("erase", "case", "..", *options).exit_code == 1
        assert "Cases erased: 1." in fairfundus("erase", "case", case_id, *options).stdout
        result = fairfundus("erase", "patients", "p1", "nobody", *options)
        assert (result.exit_code, "Cases erased: 2." in result.stdout) == (1, True)
        assert "'nobody'" in result.stderr
        assert [row["image"] for row in fetch_predictions(client)] == ["1.png", "4.png", "5.png"]

        assert fairfundus("erase", "dataset", "default", "--yes", "--url", client.base_url).exit_code == 0
        assert assert_ok(client.get("/datasets"))["total"] == 0
