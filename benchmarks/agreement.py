"""Agreement of `fairfundus upload` and `POST /audit` on all of odir with open_clip, scikit-learn and Fairlearn.

python -m benchmarks.agreement DATA [--home DIRECTORY]
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import open_clip
import polars as pl
import torch
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from PIL import Image
from sklearn.metrics import precision_score, roc_auc_score

from tests.support.services import FAIRFUNDUS_EXECUTABLE, assert_ok, create_http_client, serve_in_subprocess

ARCHITECTURE = "ViT-B-16-quickgelu"
GAP_METRICS = {
    "tpr_gap": true_positive_rate,
    "fpr_gap": false_positive_rate,
    "dpd": selection_rate,
    "precision_disparity": precision_score,
}


@torch.inference_mode()
def compute_open_clip_scores(paths):
    model, transform = open_clip.create_model_from_pretrained(ARCHITECTURE, "openai")
    prompts = open_clip.get_tokenizer(ARCHITECTURE)(["This is not glaucoma", "This is glaucoma"])
    texts = model.eval().encode_text(prompts, normalize=True)
    inputs = (transform(Image.open(path))[None] for path in paths)
    images = torch.cat([model.encode_image(pixels, normalize=True) for pixels in inputs])
    return (model.logit_scale.exp() * images @ texts.T).softmax(dim=1)[:, 1].numpy()


def compute_max_error(audit, rows):
    """Return the maximum absolute difference from the oracles, over every gap by sex and by age."""
    labels, scores = rows["label"].to_numpy(), rows["score"].to_numpy()
    overall_auc = roc_auc_score(labels, scores)
    errors = [audit["overall"]["auc"]["value"] - overall_auc]
    decisions = scores >= audit["threshold"]
    age_bands = (rows["age"].cast(int) // 15).clip(upper_bound=6)
    for name, groups in ("sex", rows["sex"].to_numpy()), ("age", age_bands.to_numpy()):
        actual = audit["attributes"][name]
        # A metric is defined only for the groups in which its denominator is nonzero.
        denominator_masks = {
            "tpr_gap": labels == 1,
            "fpr_gap": labels == 0,
            "dpd": labels >= 0,
            "precision_disparity": decisions,
        }
        for gap, metric in GAP_METRICS.items():
            mask = np.isin(groups, groups[denominator_masks[gap]])
            frame = MetricFrame(
                metrics=metric, y_true=labels[mask], y_pred=decisions[mask], sensitive_features=groups[mask]
            )
            errors.append(actual[gap]["value"] - frame.difference())
        masks = [groups == group for group in np.unique(groups)]
        aucs = np.array([roc_auc_score(labels[mask], scores[mask]) for mask in masks if np.ptp(labels[mask])])
        errors.append(actual["auc_gap"]["value"] - np.ptp(aucs))
        errors.append(actual["mad"]["value"] - np.abs(aucs - overall_auc).mean())
        errors.append(actual["es_auc"]["value"] - overall_auc / (1 + np.abs(aucs - overall_auc).sum()))
    return np.abs(errors).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", help="a directory in which to persist the store")
    arguments = parser.parse_args()
    odir_directory = arguments.data / "odir"
    with (
        TemporaryDirectory() as temp_directory,
        serve_in_subprocess(arguments.home or temp_directory) as (_, url),
        create_http_client(url) as client,
    ):
        options = ["--dataset", "odir", "--manifest", odir_directory / "manifest.csv", "--url", url]
        subprocess.run([FAIRFUNDUS_EXECUTABLE, "upload", odir_directory, *options], check=True)
        path = "/datasets/odir/predictions"
        first_page = assert_ok(client.get(path, params={"limit": 1000}))
        second_page = assert_ok(client.get(path, params={"limit": 1000, "cursor": first_page["next_cursor"]}))
        rows = pl.DataFrame(first_page["items"] + second_page["items"]).unnest("attributes")
        scored_rows = rows.filter(status="ok")
        request = {"dataset": "odir", "by": ["sex", "age"], "threshold": scored_rows["score"].median()}
        audit = assert_ok(client.post("/audit", json=request))

    print(f"{first_page['total']:,} stored, {len(scored_rows):,} in scope. Rows: {audit['rows']}")
    max_error = compute_max_error(audit, scored_rows)
    print(f"AUC {audit['overall']['auc']}. Largest difference from the oracles {max_error:.1e}", flush=True)
    expected_scores = compute_open_clip_scores([odir_directory / name for name in scored_rows["image"]])
    max_error = np.abs(scored_rows["score"].to_numpy() - expected_scores).max()
    print(f"Largest difference from open_clip's scores {max_error:.1e}")


if __name__ == "__main__":
    main()
