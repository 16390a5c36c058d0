import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import open_clip
import polars as pl
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from service.errors import InvalidInputError
from service.export.scope_prompts import NON_RETINA_PROMPTS
from service.export.zero_shot import embed_prompts
from service.models import read_bundle
from tests.support.bundles import write_tiny_bundle
from tests.training.tiny import CLIP_CONFIG, build_tiny_run, write_manifest, write_tiny_clip
from training.clip.weights import WEIGHTS_FILE, load_clip


def compute_open_clip_scores(directory, paths, prompts=(["This is not glaucoma"], ["This is glaucoma"])):
    model, transform = open_clip.create_model_from_pretrained(f"local-dir:{directory}")
    tokenizer = open_clip.get_tokenizer(f"local-dir:{directory}")
    classes = torch.stack(
        [model.encode_text(tokenizer(texts), normalize=True).mean(dim=0) for texts in prompts]
    )
    images = model.encode_image(torch.stack([transform(Image.open(path)) for path in paths]), normalize=True)
    logits = model.logit_scale.exp() * images @ torch.nn.functional.normalize(classes).T
    return logits.softmax(dim=1)[:, 1].detach().numpy()


def test_help_imports_no_numerical_library():
    script = "import sys, training.cli; sys.exit(bool({'torch', 'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_finetuned_bundle_scores_match_open_clip(train, tiny_clip, manifest, tmp_path):
    output_directory = tmp_path / "tuned"
    command = [
        "finetune",
        "--data",
        manifest,
        "--out",
        output_directory,
        "--model",
        tiny_clip,
        "--precision",
        "float32",
    ]
    fairness_options = [
        "--objective",
        "fairclip",
        "--group-by",
        "age",
        "--bands",
        "60",
        "--learning-rate",
        "1e-3",
        *("--positive", "a cupped disc", "--positive", "glaucoma"),
    ]
    assert "The test set: 16 images of 8 patients" in train(*command, *fairness_options)
    assert not (output_directory / "run/cache").exists()

    audit = json.loads(
        train(
            "evaluate",
            "--model",
            output_directory,
            "--data",
            manifest,
            "--scores",
            tmp_path / "scores.csv",
            "--json",
        )
    )
    assert "64 images are left out, as the model was trained on their patients." in audit["notes"]
    table = pl.read_csv(tmp_path / "scores.csv")
    paths = [tmp_path / name for name in table["image"]]
    prompts = ["This is not glaucoma"], ["a cupped disc", "glaucoma"]
    expected = compute_open_clip_scores(output_directory / "run", paths, prompts)
    np.testing.assert_allclose(table["score"], expected, atol=1e-4)
    np.testing.assert_allclose(pl.read_csv(output_directory / "run/scores.csv")["score"], expected, atol=1e-4)
    card = read_bundle(output_directory).manifest.card
    assert audit["overall"]["auc"] == card.validation.results["auc"]
    assert audit["overall"]["auc"]["value"] == pytest.approx(roc_auc_score(table["label"], expected))
    assert "already holds a finished bundle" in train(*command, *fairness_options)

    # The validation set has 8 negatives, so a specificity of 0.95 needs the next score above them all.
    validation = pl.read_csv(manifest).filter(fold=1)
    scores = compute_open_clip_scores(
        output_directory / "run", [tmp_path / name for name in validation["image"]], prompts
    )
    highest_negative = scores[validation["label"] == 0].max()
    assert card.threshold == pytest.approx(
        min(scores[scores > highest_negative], default=highest_negative), abs=1e-4
    )
    scoring = load_clip(str(output_directory)).scoring
    assert (scoring.prompts, scoring.threshold) == (card.prompts, card.threshold)

    other_prompts = ["--negative", "healthy", "--negative", "normal", "--scores", tmp_path / "scores.csv"]
    assert "threshold of 0.5" in train(
        "evaluate", "--model", output_directory, "--data", manifest, *other_prompts
    )
    expected = compute_open_clip_scores(output_directory / "run", paths, (["healthy", "normal"], prompts[1]))
    np.testing.assert_allclose(pl.read_csv(tmp_path / "scores.csv")["score"], expected, atol=1e-4)


def test_finetuning_by_cluster_saves_memberships_and_audits_by_them(
    train, tiny_clip, rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "training.finetune.pipeline.write_clip_bundle", lambda *_: None
    )  # The export is slow.
    manifest = write_manifest(tmp_path / "m.csv", rows, exclude=["sex", "age"])
    encoder = write_tiny_bundle(tmp_path / "encoder", scoring=False)
    options = [
        "--group-by",
        "cluster",
        "--balanced",
        "--cluster-encoder",
        encoder,
        "--cluster-count",
        2,
        "--epochs",
        1,
    ]
    output = train("finetune", "--data", manifest, "--out", tmp_path / "out", "--model", tiny_clip, *options)

    assert "By cluster: exploratory" in output
    members = pl.read_csv(tmp_path / "out/run/clusters.csv")
    assert members["image"].to_list() == [row["image"] for row in rows]
    # The red tint of men's images is the main split, and held-out patients are assigned by it too.
    assert adjusted_rand_score([row["sex"] for row in rows], members["cluster"]) == 1
    groups = json.loads((tmp_path / "out/run/audit.json").read_text())["attributes"]["cluster"]["groups"]
    assert {name: group["n"] for name, group in groups.items()} == {"0": 8, "1": 8}


def test_test_patients_seen_by_the_base_model_are_rejected(train, tiny_clip, manifest, rows, tmp_path):
    build_tiny_run(tiny_clip, manifest, tmp_path / "cache", epochs=1).train(tmp_path / "first")
    write_manifest(manifest, [row | {"fold": 4 - row["fold"]} for row in rows])
    output = train("probe", "--data", manifest, "--out", tmp_path / "second", "--model", tmp_path / "first")
    assert "trained on the patients of 16 test images" in output


def test_probe_bundle_reproduces_the_audit_in_its_card(train, tiny_clip, manifest, tmp_path, caplog):
    output_directory = tmp_path / "probed"
    recipe = ["--epochs", 200, "--base-learning-rate", 1]
    train("probe", "--data", manifest, "--out", output_directory, "--model", tiny_clip, *recipe)
    steps = ["Loading the model", "Decoding", "Encoding images", "Fitting the probe", "Exporting"]
    assert [step for step in steps if step not in caplog.text] == []
    options = ["--split", "test", "--max-rows-per-patient", 3, "--json"]
    audit = json.loads(train("evaluate", "--model", output_directory, "--data", manifest, *options))
    assert audit["settings"]["max_rows_per_patient"] == 3
    assert audit["overall"]["auc"] == read_bundle(output_directory).manifest.card.validation.results["auc"]
    assert audit["overall"]["auc"]["value"] > 0.9


def test_probe_with_notes_is_audited_but_not_exported(train, tiny_clip, rows, tmp_path):
    rows_without_test_set = [row | {"split": "train" if row["fold"] else "validation"} for row in rows]
    manifest = write_manifest(tmp_path / "m.csv", rows_without_test_set)
    output_directory = tmp_path / "probed"
    output = train(
        "probe",
        "--data",
        manifest,
        "--out",
        output_directory,
        "--model",
        tiny_clip,
        "--epochs",
        5,
        "--with-notes",
    )
    assert "No bundle was written" in output
    assert "The epoch was chosen on it, so the results are optimistic." in output
    assert json.loads((output_directory / "run/audit.json").read_text())["n"] == 16
    assert not (output_directory / "manifest.json").exists()


def test_export_uses_the_weights_of_a_fairclip_checkpoint(train, tiny_clip, tmp_path):
    source_model = write_tiny_clip(tmp_path / "source", seed=1)
    checkpoint = {
        "epoch": 9,
        "model_state_dict": load_file(source_model / WEIGHTS_FILE),
        "optimizer_state_dict": {},
        "loss": 0.5,
    }
    torch.save(checkpoint, tmp_path / "clip_ep009.pth")
    train(
        "export", "--model", tiny_clip, "--weights", tmp_path / "clip_ep009.pth", "--out", tmp_path / "bundle"
    )
    bundle, model = read_bundle(tmp_path / "bundle"), load_clip(str(source_model))
    texts = model.model.encode_text(
        model.tokenizer(["A photo of non-glaucoma", "A photo of glaucoma"]), normalize=True
    )
    expected = model.model.logit_scale.exp() * (texts[1] - texts[0])
    np.testing.assert_allclose(bundle.head.weight, expected.detach(), atol=1e-4)
    assert "no validation results" in bundle.manifest.card.warning
    # The embedding of a non-retina prompt is out of scope.
    assert not bundle.head(embed_prompts(model.model, model.tokenizer, NON_RETINA_PROMPTS[:1])).in_scope.any()


@pytest.mark.parametrize(
    ("key", "prefix"),
    [(None, "_orig_mod."), ("model", "module._orig_mod."), ("state_dict", "_orig_mod.module.")],
)
def test_weights_of_a_wrapped_model_are_loaded(tiny_clip, tmp_path, key, prefix):
    expected = {name: tensor + 1 for name, tensor in load_file(tiny_clip / WEIGHTS_FILE).items()}
    state_dict = {
        prefix + name.replace("visual.", "visual._orig_mod."): tensor for name, tensor in expected.items()
    }
    torch.save({key: state_dict, "epoch": 3} if key else state_dict, tmp_path / "weights.pth")
    torch.testing.assert_close(
        dict(load_clip(str(tiny_clip), tmp_path / "weights.pth").model.state_dict()), expected
    )


def test_architecture_is_built_without_a_download_when_weights_are_given(tiny_clip, monkeypatch):
    monkeypatch.setattr(
        open_clip.factory, "download_pretrained", lambda *_, **__: pytest.fail("A download started.")
    )
    config = open_clip.get_pretrained_cfg("ViT-B-16-SigLIP", "webli")
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "tiny", {"webli": config})
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "tiny", CLIP_CONFIG)
    clip = load_clip("open_clip:tiny/webli", tiny_clip / WEIGHTS_FILE)
    assert (clip.stock, clip.preprocessing.mean) == (False, (0.5, 0.5, 0.5))


@pytest.mark.skipif(bool(find_spec("transformers")), reason="transformers is installed")
@pytest.mark.parametrize(
    "model", ["ViT-B-16-SigLIP/webli", "ViT-L-14-CLIPA/datacomp1b", "roberta-ViT-B-32/laion2b_s12b_b32k"]
)
def test_missing_tokenizer_package_is_named(train, tmp_path, model):
    assert "pip install transformers" in train(
        "export", "--model", f"open_clip:{model}", "--out", tmp_path / "out"
    )


class CreatesDirectoryOnUnpickle:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_checkpoint_with_python_objects_is_rejected_without_execution(tiny_clip, tmp_path):
    torch.save({"model_state_dict": CreatesDirectoryOnUnpickle(tmp_path / "ran")}, tmp_path / "odd.pth")
    with pytest.raises(InvalidInputError, match="Python objects other than tensors"):
        load_clip(str(tiny_clip), tmp_path / "odd.pth")
    assert not (tmp_path / "ran").exists()


def test_weights_of_another_architecture_are_rejected(tiny_clip, tmp_path):
    torch.save(
        load_file(tiny_clip / WEIGHTS_FILE) | {"visual.proj": torch.zeros(3, 3)}, tmp_path / "other.pth"
    )
    with pytest.raises(InvalidInputError, match=r"visual.proj is \(3, 3\) in the file; expected \(32, 16\)"):
        load_clip(str(tiny_clip), tmp_path / "other.pth")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--model", "dinov2-small"], "is not a CLIP model"),
        (["--model", "clip-b33"], "There is no model 'clip-b33'"),
        (["--model", "timm:resnet18"], "is not a CLIP model"),
        (["--blocks", "some"], "blocks"),
        (["--group-by", ""], "an attribute name is empty"),
        (["--group-by", "cluster", "--bands", "5"], "cannot be combined with --group-by cluster"),
        (["--cluster-encoder", "dinov2-small"], "cluster_encoder requires --group-by cluster"),
        (["--threshold", "0.4", "--target-specificity", "0.8"], "cannot be combined with threshold"),
        (["--objective", "fairclip", "--group-by", "race"], "no column 'race'"),
    ],
)
def test_invalid_option_prints_one_error_message(train, manifest, tmp_path, option, message):
    output = train("finetune", "--data", manifest, "--out", tmp_path / "out", *option)
    assert output.startswith("Error: ")
    assert message in output


def test_invalid_environment_variable_prints_one_error_message(train, manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRFUNDUS_DEVICE", "gpu")
    assert "FAIRFUNDUS_DEVICE: Input should be" in train("fit", "--data", manifest, "--out", tmp_path / "out")


def test_fit_does_not_import_torch():
    script = "import sys, training.fit.pipeline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_directory_does_not_shadow_a_built_in_model(tiny_clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_clip, "dinov2-small")
    assert load_clip("./dinov2-small").architecture == "tiny"
    with pytest.raises(InvalidInputError, match="is not a CLIP model"):
        load_clip("dinov2-small")


def test_non_finite_weights_are_rejected(train, tiny_clip, tmp_path):
    diverged_weights = load_file(tiny_clip / WEIGHTS_FILE) | {"logit_scale": torch.tensor(torch.nan)}
    torch.save(diverged_weights, tmp_path / "nan.pth")
    output = train(
        "export", "--model", tiny_clip, "--weights", tmp_path / "nan.pth", "--out", tmp_path / "out"
    )
    assert "logit_scale is not finite" in output


def test_export_rejects_an_unwritable_output_directory(train, tiny_clip, manifest):
    assert "cannot be written" in train("export", "--model", tiny_clip, "--out", manifest / "below a file")


def test_export_rejects_prompts_with_identical_tokens(train, tiny_clip, tmp_path):
    prompts = ["--positive", "Glaucoma", "--positive", "cupping", "--negative", "glaucoma"]
    assert "are the same text" in train("export", "--model", tiny_clip, "--out", tmp_path / "out", *prompts)


def test_model_directory_with_an_unknown_config_key_is_rejected(tiny_clip, tmp_path):
    directory = shutil.copytree(tiny_clip, tmp_path / "newer")
    (directory / "open_clip_config.json").write_text('{"model_cfg": {"new_setting": 1}}')
    with pytest.raises(InvalidInputError, match=r"open_clip cannot load.*new_setting"):
        load_clip(str(directory))


def test_probe_learning_rate_that_overflows_float32_is_rejected(train, manifest, tmp_path):
    output = train("probe", "--data", manifest, "--out", tmp_path / "out", "--base-learning-rate", "1e300")
    assert "base_learning_rate" in output


def test_a_command_that_loads_torch_prints_nothing_at_exit():
    script = "from service.console import run_app; run_app(lambda: __import__('open_clip'))"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stderr == ""
