import pytest

from service.errors import InvalidInputError
from service.tables import ColumnChoices
from training.data import read_cases


def write_dataset(directory, manifest, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    (directory / "manifest.csv").write_text(manifest)
    return directory / "manifest.csv"


def test_rows_find_files_without_their_suffix_or_prefix_and_ignored_labels_are_excluded(tmp_path):
    names = ["photos/a.jpg", "photos/p1/s1/view.jpg", "photos/c.jpg"]
    manifest = write_dataset(tmp_path, "image,label\na,0\nset/train/p1/s1/view.jpg,1\nc,2\n", *names)
    cases = read_cases(manifest, choices=ColumnChoices(ignored_label="2"))
    assert (cases.names, cases.attributes.columns) == (names[:2], [])


def test_row_that_matches_two_files_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="missing or ambiguous"):
        read_cases(write_dataset(tmp_path, "image,label\na,0\n", "images/a.jpg", "masks/a.png"))
