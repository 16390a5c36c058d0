"""The default model and CLIP on real photographs, from the command line to an audit."""

import subprocess

import httpx
import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from sklearn.metrics import roc_auc_score

from tests.support.services import (
    FAIRFUNDUS_EXECUTABLE,
    assert_ok,
    fetch_predictions,
    post_images,
    serve_in_subprocess,
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        serve_in_subprocess(tmp_path_factory.mktemp("home"), "--model=glaucoma-1", "--model=clip-b16") as (
            _,
            url,
        ),
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        yield client


def test_odir_audit_after_upload_matches_sklearn_and_fairlearn(client, real_data, tmp_path):
    manifest = real_data / "odir/manifest.csv"
    for name in pl.read_csv(manifest)["image"].sample(96, seed=0):
        (tmp_path / name.removeprefix("images/")).symlink_to(real_data / "odir" / name)
    options = ["--dataset", "odir", "--manifest", manifest, "--url", str(client.base_url)]
    subprocess.run([FAIRFUNDUS_EXECUTABLE, "upload", tmp_path, *options], check=True)

    rows = pl.DataFrame(fetch_predictions(client, "odir")).unnest("attributes").drop_nulls("score")
    threshold = rows["score"].median()
    result = assert_ok(
        client.post("/audit", json={"dataset": "odir", "by": ["sex", "age"], "threshold": threshold})
    )

    assert result["n"] == len(rows) >= 80
    assert result["n"] + result["rows"]["ungradable"] + result["rows"]["out_of_scope"] == 96
    assert result["overall"]["auc"]["value"] == pytest.approx(
        roc_auc_score(rows["label"], rows["score"]), abs=1e-9
    )
    for gap, oracle in {"dpd": demographic_parity_difference, "deodds": equalized_odds_difference}.items():
        expected = oracle(
            rows["label"], rows["score"] >= threshold, sensitive_features=rows["sex"].to_numpy()
        )
        assert result["attributes"]["sex"][gap]["value"] == pytest.approx(expected, abs=1e-9)
    bands = rows["age"].cast(int) // 15
    assert sorted(
        filter(None, (group["n"] for group in result["attributes"]["age"]["groups"].values()))
    ) == sorted(bands.unique_counts())


@pytest.mark.parametrize("model", ["glaucoma-1", "clip-b16"])
def test_a_camera_photograph_is_scored_and_radiographs_are_not(client, real_data, model):
    paths = [real_data / "papila/RET002OD.jpg", *(real_data / "dicom").iterdir()]
    images, manifest = (
        {path.name: path.read_bytes() for path in paths},
        [{"image": path.name, "label": 0} for path in paths],
    )
    predictions = assert_ok(post_images(client, images, manifest, model=model))["predictions"]
    assert [prediction["status"] for prediction in predictions] == ["ok", "out_of_scope", "out_of_scope"]
    warning = assert_ok(client.post("/audit", json={"model": model}))["warning"]
    assert ("close to chance" in (warning or "")) == (model == "clip-b16")
