import io
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.support.services import (
    FAIRFUNDUS_EXECUTABLE,
    assert_ok,
    assert_problem,
    build_environment,
    create_http_client,
    encode_csv_rows,
    encode_npz_arrays,
    execute_cluster_run,
    make_blank_image_bytes,
    make_image_bytes,
    make_image_cohort,
    post_images,
    serve_in_subprocess,
    serve_in_thread,
    upload_embeddings,
    wait_for_clusters,
    wait_until,
)
from training.data import read_training_cases

SLOW_RUN_SETTINGS = {"method": "tsne-dbscan", "iterations": 3000}


def add_blobs(client, indices, dataset="default"):
    """Upload embeddings such that case `index` is in blob `index % 3`, which is also its site."""
    vectors = [
        10 * np.eye(8)[index % 3] + np.random.default_rng(index).normal(0, 0.1, 8) for index in indices
    ]
    rows = [
        {"image": f"{index}.png", "patient_id": f"p{index}", "site": f"site {index % 3}"} for index in indices
    ]
    file = encode_npz_arrays(image=[row["image"] for row in rows], embedding=vectors)
    assert_ok(upload_embeddings(client, file, dataset, ("manifest.csv", encode_csv_rows(rows))))


def fetch_members(client, **query):
    page = assert_ok(client.get("/clusters/default/members", params={"limit": 1000} | query))
    return {int(item["image"].removesuffix(".png")): item["cluster"] for item in page["items"]}


def fetch_runs(client):
    return assert_ok(client.get("/clusters/default/runs"))["runs"]


@pytest.fixture
def client(store_settings, tiny_models):
    """A server with no worker, so that a test decides when a run executes."""
    with serve_in_thread(store_settings.model_copy(update={"worker": False}), tiny_models) as client:
        yield client


@pytest.fixture
def execute_run(client, store_settings):
    """A function that starts a run and executes it in this process."""
    return partial(execute_cluster_run, client, store_settings)


def test_concurrent_gets_start_one_run(client):
    add_blobs(client, range(30))
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(client.get, ["/clusters/default"] * 16))

    assert {(response.status_code, response.headers["retry-after"]) for response in responses} == {(202, "1")}
    assert {response.json()["run_id"] for response in responses} == {
        cluster_run["run_id"] for cluster_run in fetch_runs(client)
    }
    assert len(fetch_runs(client)) == 1
    assert "no clusters yet" in assert_problem(client.get("/clusters/default/members"), 409)


def test_run_recovers_the_blobs_and_new_cases_are_assigned_without_renumbering(client, execute_run):
    add_blobs(client, range(90))
    execute_run(clusters=3)
    clusters, initial_members = wait_for_clusters(client), fetch_members(client)
    assert adjusted_rand_score([index % 3 for index in initial_members], list(initial_members.values())) == 1
    assert ([item["size"] for item in clusters["clusters"]], clusters["stale"]) == ([30] * 3, False)
    assert clusters["attributes"]["site"]["purity"]["value"] == 1
    for item in clusters["clusters"]:
        assert {initial_members[int(case["image"].removesuffix(".png"))] for case in item["typical"]} == {
            item["id"]
        }

    add_blobs(client, range(90, 96))
    assert [wait_for_clusters(client)[field] for field in ("stale", "new_cases", "n")] == [True, 6, 90]
    assert assert_ok(client.post("/clusters/default/assign"))["assigned"] == 6
    assert fetch_members(client) == {index: initial_members[index % 3] for index in range(96)}
    assert not wait_for_clusters(client)["stale"]


def test_new_run_becomes_current_and_the_previous_run_stays_readable(client, execute_run):
    add_blobs(client, range(60))
    first = execute_run(clusters=3)
    cursor = assert_ok(client.get("/clusters/default/members", params={"limit": 50}))["next_cursor"]
    pending_response = client.post("/clusters/default", json={"clusters": 2})
    assert (pending_response.status_code, client.get("/clusters/default").status_code) == (202, 202)
    assert execute_run(clusters=2) == pending_response.json()["run_id"]

    assert [len(wait_for_clusters(client, **query)["clusters"]) for query in ({}, {"run_id": first})] == [
        2,
        3,
    ]
    assert "another run" in assert_problem(
        client.get("/clusters/default/members", params={"cursor": cursor}), 422
    )
    assert len(fetch_members(client, cursor=cursor, run_id=first)) == 10


def test_cancelled_run_stops_and_the_previous_run_becomes_current(client, execute_run):
    add_blobs(client, range(60))
    first = execute_run()
    progress_values = []

    def cancel_run(_stage, progress):
        progress_values.append(progress)
        assert_ok(client.post(f"/clusters/default/runs/{fetch_runs(client)[0]['run_id']}/cancel"))
        assert len(progress_values) < 1000

    second = execute_run(cancel_run, **SLOW_RUN_SETTINGS)
    assert max(progress_values) < 0.9
    assert wait_for_clusters(client)["run_id"] == first
    assert "cancelled" in assert_problem(client.get("/clusters/default", params={"run_id": second}), 409)
    assert "already done" in assert_problem(client.post(f"/clusters/default/runs/{first}/cancel"), 409)


def test_too_few_or_identical_cases_return_422_until_more_cases_are_added(client, execute_run):
    identical_embeddings = encode_npz_arrays(
        image=[f"same{index}" for index in range(25)], embedding=np.ones((25, 8))
    )
    add_blobs(client, range(5), "few")
    assert "at least 20" in assert_problem(client.get("/clusters/few"), 422)
    assert_ok(upload_embeddings(client, identical_embeddings))
    execute_run()
    assert "Add more cases" in assert_problem(client.get("/clusters/default"), 422)

    add_blobs(client, range(30))
    assert client.get("/clusters/default").status_code == 202


def test_subset_samples_equally_from_unequal_clusters(client, execute_run):
    add_blobs(client, [*range(60), *range(60, 180, 3)])
    execute_run(clusters=3)
    subset = assert_ok(
        client.get("/clusters/default/sample", params={"fraction": 0.3, "seed": 1, "rule": "fill"})
    )
    csv_rows = pl.read_csv(
        io.BytesIO(client.get("/clusters/default/sample?fraction=0.3&seed=1&rule=fill&format=csv").content)
    )

    assert csv_rows["id"].to_list() == [item["id"] for item in subset["items"]]
    assert csv_rows["cluster"].unique_counts().to_list() == [10] * 3
    assert subset["balance"]["site"]["subset_gap"] == 0
    all_cases = pl.DataFrame(assert_ok(client.get("/clusters/default/sample?fraction=1"))["items"])
    assert all_cases.group_by("cluster").agg(pl.sum("weight"))["weight"].to_list() == pytest.approx(
        [100 / 3] * 3
    )


def test_default_subset_is_a_manifest_with_the_labels_and_without_out_of_scope_images(
    client, execute_run, tmp_path
):
    images, manifest = make_image_cohort(60)
    assert_ok(post_images(client, images, manifest))
    blank_images = {f"other{index}.png": make_blank_image_bytes() for index in range(12)}
    assert_ok(post_images(client, blank_images))
    execute_run()
    clusters = wait_for_clusters(client)
    assert [clusters[field] for field in ("n", "out_of_scope", "stale")] == [60, 12, False]
    assert clusters["warnings"] == ["Left out as out of scope: 12 of the cases."]
    assert "out of scope: about 10 of" in client.get("/clusters/default/report").text

    for name, content in images.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "subset.csv").write_bytes(client.get("/clusters/default/sample?format=csv").content)
    cases = read_training_cases(tmp_path / "subset.csv")
    expected = {row["image"]: (row["patient_id"], row["label"]) for row in manifest}
    assert cases.rows["patient_id", "label"].rows() == [expected[name] for name in cases.names]
    assert (len(cases), set(cases.attributes.columns)) == (18, {"age", "sex", "site"})


def test_embedding_only_encoder_is_preferred_and_assign_reports_missing_embeddings(client, execute_run):
    assert_ok(post_images(client, {f"{index}.png": make_image_bytes(index) for index in range(40)}))
    add_blobs(client, range(30))
    execute_run()
    assert wait_for_clusters(client)["encoder"] == "uploaded"
    assignment = assert_ok(client.post("/clusters/default/assign"))
    assert (assignment["assigned"], assignment["without_embedding"]) == (0, 10)
    assert "lack of an embedding by uploaded: 10 of" in assignment["warnings"][0]


def test_patient_counts_follow_corrections_and_erasures(client, execute_run):
    add_blobs(client, range(60))
    execute_run(clusters=3)
    # Cases 0 and 3 are in one cluster, and case 1 is in another.
    rows = [{"image": f"{index}.png", "patient_id": "p0"} for index in (1, 3)]
    assert_ok(client.post("/datasets/default/corrections", json={"rows": rows}))
    assert_ok(client.post("/erasures", json={"patient_ids": ["p2", "p5"]}))
    clusters = wait_for_clusters(client)
    assert (clusters["n_patients"], sorted(item["n_patients"] for item in clusters["clusters"])) == (
        56,
        [18, 19, 20],
    )
    erasure_warning, split = clusters["warnings"]
    assert ("2 of its cases" in erasure_warning, "splits 1 of the patients" in split) == (True, True)


@pytest.mark.parametrize("file_format", ["npz", "parquet"])
@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
def test_exported_embeddings_can_be_uploaded_again(client, file_format):
    vectors = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)
    assert_ok(
        upload_embeddings(
            client, encode_npz_arrays(image=["a", "b", "c"], embedding=vectors, patient_id=["007", "", "p"])
        )
    )
    content = (
        client.get("/datasets/default/embeddings", params={"format": file_format}).raise_for_status().content
    )
    assert_ok(upload_embeddings(client, content, "copy"))
    with np.load(io.BytesIO(client.get("/datasets/copy/embeddings").content)) as arrays:
        order = arrays["image"].argsort()
        assert arrays["patient_id"][order].tolist() == ["007", "", "p"]
        np.testing.assert_array_equal(arrays["embedding"][order], vectors)


def test_predictions_are_clustered_by_one_encoder_and_audited_by_cluster(client, execute_run):
    images, manifest = make_image_cohort(60)
    assert_ok(post_images(client, images, manifest))
    assert_ok(post_images(client, dict(list(images.items())[:44]), model="other"))
    assert "no clusters yet" in assert_problem(
        client.post("/audit", json={"model": "tiny", "by": ["cluster"]}), 409
    )
    run_id = execute_run()
    clusters = wait_for_clusters(client)
    result = assert_ok(client.post("/audit", json={"model": "tiny", "by": ["cluster"]}))

    assert (clusters["encoder"], result["verdict"], result["cluster_run"]) == ("tiny", "exploratory", run_id)
    sizes = {name: group["n"] for name, group in result["attributes"]["cluster"]["groups"].items()}
    assert sizes == {str(item["id"]): item["size"] for item in clusters["clusters"]}
    assert "cluster" not in assert_ok(client.post("/audit", json={"model": "tiny"}))["attributes"]
    execute_run(encoder="other")
    assert [wait_for_clusters(client)[field] for field in ("n", "without_embedding", "stale")] == [
        44,
        16,
        False,
    ]


@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
def test_injected_hidden_failure_is_confirmed_and_its_cases_are_listed(client):
    images, _ = make_image_cohort(600)
    predictions = assert_ok(post_images(client, images))["predictions"]
    median_score = np.median([item["score"] for item in predictions])
    rows = [
        {
            "id": item["id"],
            "patient_id": index,
            "label": bool(item["score"] > median_score) != (index % 3 == 0),
        }
        for index, item in enumerate(predictions)
    ]
    assert_ok(client.post("/datasets/default/corrections", json={"rows": rows}))
    vectors = 10 * np.eye(8)[np.arange(600) % 3] + np.random.default_rng(0).normal(size=(600, 8))
    assert_ok(upload_embeddings(client, encode_npz_arrays(image=list(images), embedding=vectors)))
    clusters = assert_ok(client.post("/clusters/default/hidden-failures", json={"encoder": "uploaded"}))

    expected_ids = {item["id"] for item in predictions[::3]}
    assert clusters["verdict"] == "confirmed"
    assert len(expected_ids & set(clusters["cases"])) / len(expected_ids | set(clusters["cases"])) > 0.5
    table = client.post("/clusters/default/hidden-failures/table", json={"encoder": "uploaded"})
    assert pl.read_csv(table.content)["id"].to_list() == clusters["cases"]


def test_erasure_removes_a_patient_from_finished_and_running_runs(client, execute_run):
    add_blobs(client, range(60))
    first = execute_run()
    pending_patient_ids = ["p0"]

    def erase_during_run(_stage, progress):
        if progress > 0 and pending_patient_ids:
            assert_ok(client.post("/erasures", json={"patient_ids": [pending_patient_ids.pop()]}))

    execute_run(erase_during_run)
    assert wait_for_clusters(client)["n_patients"] == 59
    assert set(fetch_members(client, run_id=first)) == set(fetch_members(client)) == set(range(1, 60))
    add_blobs(client, [60])
    assert "erased" in assert_problem(client.post("/clusters/default/assign", params={"run_id": first}), 409)
    assert assert_ok(client.post("/clusters/default/assign"))["assigned"] == 1


def wait_until_run_has_progress(client):
    wait_until(lambda: fetch_runs(client)[0]["status"] == "running" and fetch_runs(client)[0]["progress"] > 0)


def test_interrupted_run_finishes_after_the_server_and_worker_restart(tmp_path, tiny_models):
    with (
        serve_in_subprocess(tmp_path, "--model", tiny_models[0]) as (process, url),
        create_http_client(url) as client,
    ):
        add_blobs(client, range(600))
        run_id = client.post("/clusters/default", json=SLOW_RUN_SETTINGS).json()["run_id"]
        wait_until_run_has_progress(client)
        (worker,) = psutil.Process(process.pid).children()
        process.kill()
        worker.kill()
    with (
        serve_in_subprocess(tmp_path, "--model", tiny_models[0]) as (process, url),
        create_http_client(url) as client,
    ):
        assert fetch_runs(client)[0]["status"] == "running"
        assert wait_for_clusters(client)["run_id"] == run_id
        assert len(fetch_members(client)) == 600
        (worker,) = psutil.Process(process.pid).children()
        process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_job_of_a_dead_worker_is_reassigned_to_a_live_worker(client, store_settings):
    @contextmanager
    def run_worker_process(name):
        environment = build_environment(store_settings) | {"FAIRFUNDUS_WORKER_TIMEOUT_SECONDS": "3"}
        with subprocess.Popen([FAIRFUNDUS_EXECUTABLE, "worker", "--name", name], env=environment) as process:
            try:
                yield
            finally:
                process.kill()

    add_blobs(client, range(600))
    run_id = client.post("/clusters/default", json=SLOW_RUN_SETTINGS).json()["run_id"]
    with run_worker_process("first"):
        wait_until_run_has_progress(client)
    assert fetch_runs(client)[0]["status"] == "running"
    with run_worker_process("second"):
        assert wait_for_clusters(client)["run_id"] == run_id


def test_map_includes_each_score_and_the_report_identifies_no_case(client, execute_run):
    predictions = {
        item["id"]: item for item in assert_ok(post_images(client, *make_image_cohort(48)))["predictions"]
    }
    execute_run()
    points = assert_ok(client.get("/clusters/default/map"))

    assert dict(zip(points["id"], points["score"], strict=True)) == {
        id_: item["score"] for id_, item in predictions.items()
    }
    sex = points["attributes"]["sex"]
    sex_by_image = {row["image"]: row["sex"] for row in make_image_cohort(48)[1]}
    assert [sex["groups"][code] for code in sex["codes"]] == [sex_by_image[name] for name in points["image"]]
    report = client.get("/clusters/default/report").raise_for_status().text
    assert not any(name in report for name in (*sex_by_image, *predictions))
