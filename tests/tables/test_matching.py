import pytest

from service.errors import InvalidInputError
from service.tables import NameIndex, list_rows_without_file, match_images
from tests.tables.files import load_manifest

NAMES = [
    "a/1.jpg",
    "b/1.jpg",
    "2.jpg",
    None,
    "c\\3.jpg",
    "a/2.jpg",
    "\N{LATIN SMALL LETTER E WITH ACUTE}.jpg",
]


@pytest.mark.parametrize(
    ("name", "expected_indices"),
    [
        ("./a/1.jpg", [0]),
        ("1.jpg", [0, 1]),
        ("c/1.jpg", []),
        ("2.jpg", [2]),
        ("x/2.jpg", [2]),
        ("c/3.jpg", [4]),
        ("e\N{COMBINING ACUTE ACCENT}.jpg", [6]),
        ("", []),
    ],
)
def test_name_matches_exactly_or_by_basename_if_either_side_has_no_directory(name, expected_indices):
    assert NameIndex(NAMES).find_indices(name) == expected_indices


@pytest.mark.parametrize(
    ("row", "file", "is_match"),
    [
        ("img1", "photos/img1.jpg", True),
        ("IMG1.JPG", "img1.jpg", True),
        ("img1.png", "img1.jpg", False),
        ("img1.2", "img1.jpg", False),
        ("set/train/p1/s1/view.jpg", "p1/s1/view.jpg", True),
        ("set/train/p1/s1/view.jpg", "photos/p1/s1/view.jpg", True),
        ("set/train/p1/s1/view.jpg", "p2/s1/view.jpg", False),
        ("monday/p1/s1/view.jpg", "tuesday/p1/s1/view.jpg", False),
        ("data/monday/images/1.jpg", "tuesday/images/1.jpg", False),
    ],
)
def test_name_matches_without_its_suffix_or_prefix(row, file, is_match):
    assert NameIndex([row]).find_indices(file) == [0] * is_match


def test_stored_name_must_have_the_directories_of_the_row():
    index = NameIndex(["1.jpg", "monday/2.jpg"])
    names = ["tuesday/1.jpg", "1", "2.jpg"]
    assert [index.find_indices(name, require_directories=True) for name in names] == [[], [0], [1]]


def test_image_prefix_is_removed():
    table = load_manifest("image\nC:\\set\\a\\1.jpg\n", image_prefix="C:/set/")
    assert table.rows["image"].to_list() == ["a\\1.jpg"]


def test_rows_without_a_file_are_listed():
    table = load_manifest("image\na.jpg\nb.jpg\n")
    assert list_rows_without_file(["x/a.jpg"], table) == ["Row 3: no file matches 'b.jpg'."]


def test_row_indices_are_returned_in_upload_order():
    table = load_manifest("image,sex\nimages/a.jpg,F\nother.jpg,M\nb.jpg,M\nb.jpg,male\n")
    assert match_images(["eyes/b.jpg", "a.jpg", "a.jpg"], table) == [2, 0, 0]


def test_each_file_without_a_unique_row_is_reported():
    table = load_manifest("image,label\na/1.jpg,0\nb/1.jpg,1\n2.jpg,1\n")
    with pytest.raises(InvalidInputError) as exc_info:
        match_images(["1.jpg", "3.jpg", "a/2.jpg", "b/2.jpg"], table)
    assert exc_info.value.problems == [
        "'1.jpg' matches rows that disagree: 2, 3.",
        "'3.jpg' has no row.",
        "'a/2.jpg' matches row 4, as another file does.",
        "'b/2.jpg' matches row 4, as another file does.",
    ]
