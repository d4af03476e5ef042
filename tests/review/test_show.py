"""`Selection.show`, and the choice of the rows on a card."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import nnsel
from nnsel.callbacks import NoiseFilter
from nnsel.report.cases import find_doubtful, take_first
from nnsel.report.lookalikes import find_nearest
from tests.review.samples import MARKUP, write_photos, write_table


def doubt(**details):
    reasons = np.array([""] * 3 + ["wrong label", "redundant"] + [""] * 7)
    return nnsel.Selection(reasons == "", reasons=reasons, details=details)


def read(gallery):
    """The words of the cards."""
    html = gallery._repr_html_().partition("</style>")[2]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def decode(gallery):
    found = re.findall(r'base64,([^"]*)', gallery._repr_html_())
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


@pytest.mark.parametrize("wrap", [lambda data: data, DataLoader], ids=["Dataset", "DataLoader"])
def test_tensors_of_a_dataset_are_pictures_with_the_names_of_their_classes(wrap):
    pixels = torch.zeros(12, 3, 8, 6)
    pixels[:, 0] = torch.arange(12)[:, None, None] ** 2 / 255
    data = TensorDataset(pixels, torch.arange(12) % 2)
    data.classes = ["cat", "dog"]
    gallery = doubt(suggested=np.zeros(12, int)).show(wrap(data))
    assert gallery.rows == [3] and "wrong label dog → cat" in read(gallery)
    assert [image.shape for image in decode(gallery)] == [(8, 6, 3)] * 4
    assert [image[0, 0].tolist() for image in decode(gallery)] == [[n, 0, 0] for n in (9, 4, 16, 1)]


def test_the_selection_of_a_noise_filter_shows_the_label_that_was_flipped():
    torch.manual_seed(0)
    true = torch.arange(200) % 2
    pixels = torch.rand(200, 1, 4, 4) / 10 + (true[:, None] == torch.arange(4) % 2)[:, None, None]
    labels = torch.where(torch.arange(200) < 10, 1 - true, true)
    data, model = TensorDataset(pixels, labels), torch.nn.Linear(16, 2)
    pruner = nnsel.Pruner(DataLoader(data, 20, shuffle=True), NoiseFilter(), epochs=6)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(6):
        for inputs, given in pruner:
            logits = model(inputs.flatten(1))
            optimizer.zero_grad()
            pruner.observe(cross_entropy(logits, given, reduction="none"), logits, given).backward()
            optimizer.step()
    gallery = pruner.selection_.show(data, max_rows=1)
    (row,) = gallery.rows
    assert row < 10 and f"wrong label {labels[row]} → {true[row]}" in read(gallery)
    assert len(decode(gallery)) == 4


def test_a_folder_is_shown_with_the_nearest_rows_that_the_method_names():
    write_photos()
    words = read(doubt(nearest=np.tile([11, 0, -1], (12, 1))).show("photos"))
    assert re.findall(r"(\w+) near: row (\d+)", words) == [("dog", "11"), ("cat", "0")]


def test_texts_are_escaped_and_stand_beside_the_most_alike():
    texts = [f"{'abcdefghijkl'[row] * 9} and so on" for row in range(12)]
    texts[3], texts[10] = MARKUP, f"{MARKUP} again"
    gallery = doubt().show(texts, list("xy") * 6)
    assert "<b id" not in gallery._repr_html_() and "&lt;b id" in gallery._repr_html_()
    assert re.findall(r"(\w) near: row (\d+)", read(gallery))[0] == ("x", "10")


def test_a_table_shows_its_cells_and_any_reason_on_request():
    table = write_table().rename(columns={"label": "kind"})
    assert "row 4 dog 4 0 near" in read(doubt().show(table, "kind", reason="redundant"))
    assert "No row was removed" in read(nnsel.Selection(np.ones(12, bool)).show(table))


def test_kept_rows_with_equal_inputs_and_different_labels_are_paired():
    table = pd.DataFrame({"x": [0.5, 1.5, 0.5, 2.5]})
    selection = nnsel.select(table, list("abba"), "duplicates")
    assert "row 0 a 0.5 kept row 2 b 0.5" in read(selection.show(table, list("abba")))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones((11, 2)), {}, "data has 11 rows"),
        (np.ones((12, 2)), {"y": [0, 1]}, "y has 2 rows"),
        (np.ones((12, 2)), {"y": "kind"}, "no column 'kind'"),
        (np.ones((12, 2)), {"reason": "wrong"}, "wrong label"),
        (iter(range(12)), {}, "by position"),
    ],
)
def test_data_that_does_not_belong_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        doubt().show(data, **options)


def test_a_short_list_has_the_first_rows_of_every_reason():
    selection = nnsel.Selection(np.zeros(9, bool), reasons=["wrong label"] * 7 + ["outlier"] * 2)
    assert take_first(selection, find_doubtful(selection), 5).tolist() == [0, 1, 2, 7, 8]


def test_unreadable_rows_have_no_nearest_rows_and_are_nearest_to_none():
    points = np.array([[0.0], [np.nan], [0.0], [5.0]])
    assert find_nearest(points, np.array([2, 1])).tolist() == [[0, 3, -1], [-1, -1, -1]]
