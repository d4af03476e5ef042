"""Every form of input gives the same rows, and gets them back in that form."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from torch.utils.data import ChainDataset, DataLoader, Dataset, TensorDataset

import nnsel
from nnsel.data.content import as_content_table, choose_content
from nnsel.data.records import as_prose
from tests.content.samples import make_images, make_texts, to_bytes, write_lines, write_photos

TEXTS, LABELS = make_texts(24)
TEXTS[4], TEXTS[7] = TEXTS[0], " "
FRAME = pd.DataFrame({"text": TEXTS, "label": LABELS})
CHATS = [[{"role": "user", "content": text}] for text in TEXTS]
KEPT = [row for row in range(24) if row not in (4, 7)]


class Items(Dataset):
    def __init__(self, items):
        self.items = list(items)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, row):
        if self.items[row] is None:
            raise OSError("cannot identify image file")
        return self.items[row]


class HubDataset:
    """What nnsel uses of `datasets.Dataset`."""

    column_names = ("text", "label")
    features = dict.fromkeys(column_names)

    def __init__(self, frame):
        self.frame = frame

    def __len__(self):
        return len(self.frame)

    def to_pandas(self):
        return self.frame.reset_index(drop=True)

    def select(self, rows):
        return HubDataset(self.frame.iloc[rows])


TEXT_FORMS = {
    "list": (TEXTS, LABELS),
    "array": (np.array(TEXTS), LABELS),
    "series": (FRAME["text"], LABELS),
    "frame": (FRAME, "label"),
    "polars series": (pl.Series(TEXTS), LABELS),
    "lazy frame": (pl.from_pandas(FRAME).lazy(), "label"),
    "records": (FRAME.to_dict("records"), "label"),
    "chats": (CHATS, LABELS),
    "chat records": ([{"messages": chat} for chat in CHATS], LABELS),
    "hub dataset": (HubDataset(FRAME), None),
    "hub dataset with its labels": (HubDataset(FRAME), LABELS),
    "loader": (DataLoader(Items(zip(TEXTS, LABELS, strict=True)), 5, shuffle=True), None),
}


@pytest.mark.parametrize(("X", "y"), TEXT_FORMS.values(), ids=TEXT_FORMS)
def test_texts_in_any_form_come_back_in_it(X, y):
    selector = nnsel.make_selector("duplicates")
    kept, _ = fit_resample(selector, X, y)
    assert selector.selection_.count_reasons() == {"duplicate": 1, "empty text": 1}
    assert selector.task_ == "classification" and type(kept) is type(X)
    assert list(map(as_prose, as_content_table(kept).iloc[:, 0])) == [TEXTS[row] for row in KEPT]


def fit_resample(selector, X, y):
    with pytest.warns(UserWarning, match="unequal weights"):
        return selector.fit_resample(X, y)


def test_images_in_any_form_get_the_same_vectors(image_model):
    images, labels = make_images(4)
    arrays = np.stack(images)
    tensors = torch.from_numpy(arrays).permute(0, 3, 1, 2) / 255
    paths = sorted(write_photos(Path("photos"), 4).rglob("*.png"), key=lambda path: path.name)
    within = [{"file": str(path.relative_to("photos"))} for path in paths]
    forms = [images, arrays, tensors, paths, write_lines(Path("photos/list.jsonl"), within)]
    forms += [TensorDataset(tensors), Items({"image": image} for image in images)]
    forms += [[{"bytes": to_bytes(image), "path": None} for image in images]]
    selector = nnsel.make_selector("coverage", keep=2, encoder=image_model)
    first, *others = (selector.fit(form, labels).vectors_ for form in forms)
    assert np.ptp(first, axis=0).max() > 1e-2
    assert np.abs(np.array(others) - first).max() < 1e-4


def test_a_folder_gives_back_paths_and_a_dataset_survives_a_broken_item():
    selector = nnsel.make_selector("random", keep=2, random_state=0)
    kept, _ = selector.fit_resample(write_photos(Path("photos"), 4))
    assert [Path(path).parent.name for path in kept] == ["blue", "red"]
    items = Items([*zip(*make_images(4), strict=True), None])
    assert selector.fit(items).selection_.reasons[4] == "unreadable row"


def test_a_dataset_of_numbers_is_a_table():
    X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
    y = (X[:, 0] > 0).long()
    selection = nnsel.select(TensorDataset(X, y), method="enn")
    assert selection.indices.tolist() == nnsel.select(X, y, "enn").indices.tolist()
    with pytest.raises(ValueError, match="no numbers"):
        nnsel.select(ChainDataset([]), method="random")


def test_a_column_of_vectors_is_used_as_given_and_a_bad_one_is_removed():
    vectors = np.random.default_rng(0).normal(size=(30, 4)) * [1, 1, 1, 50]
    cells = [*vectors, None, [1.0, 2.0], [np.nan] * 4, [0.0] * 4]
    selection = nnsel.select(pd.DataFrame({"v": cells}), method="coverage", keep=5)
    expected = nnsel.select(vectors, method="coverage", keep=5, scale=None)
    assert selection.indices.tolist() == expected.indices.tolist()
    assert selection.reasons[30:].tolist() == ["bad vector"] * 4


@pytest.mark.parametrize(
    ("columns", "embed", "labeled", "embedded", "beside"),
    [
        (["id", "text"], None, True, ["text"], []),
        (["text", "size"], None, True, [], ["text", "size"]),
        (["text", "size"], "text", True, ["text"], ["size"]),
        (["text", "label"], None, True, [], ["text", "label"]),
        (["text", "label"], None, False, ["text"], []),
        (["text", "url"], None, True, ["text"], []),
        (["text", "vector"], None, True, ["vector"], []),
        (["messages", "size"], None, False, ["messages"], []),
        (
            ["input", "instruction", "output", "size"],
            None,
            True,
            [],
            ["input", "instruction", "output", "size"],
        ),
        (["place", "size"], None, True, [], ["place", "size"]),
        (["place", "size"], "place", True, ["place"], ["size"]),
        (["place", "text"], None, True, ["text"], []),
        (["tokens", "text"], None, True, ["text"], []),
        (["meta", "text"], None, True, ["text"], []),
        (["url", "label"], None, False, [], []),
        (
            ["output", "instruction", "input", "size"],
            None,
            False,
            ["instruction", "input", "output"],
            [],
        ),
    ],
)
def test_which_columns_are_embedded(columns, embed, labeled, embedded, beside):
    more = {"id": [0, *range(23)], "size": np.linspace(0, 1, 24), "vector": list(np.eye(24))}
    more["url"] = [f"https://example.invalid/{row}.jpg" for row in range(24)]
    more["place"] = [[row / 2, 1.5] for row in range(24)]
    more["meta"] = [f'{{"note":"seen on day {row}"}}' for row in range(24)]
    more["tokens"] = [str([row, 7, 8, 9]) for row in range(24)]
    table = FRAME.assign(messages=CHATS, instruction="Answer.", input=TEXTS, output="No", **more)
    choice = choose_content(table[columns], embed, labeled, False)
    assert (list(choice.kinds), choice.others) == (embedded, beside)


@pytest.mark.parametrize("spell", [str, lambda vector: str(vector.tolist())])
def test_vectors_that_a_csv_file_spells_are_numbers_and_no_text(spell):
    vectors = np.random.default_rng(0).integers(1, 99, (30, 12)) / 4
    pd.DataFrame({"v": [*map(spell, vectors), "[0.5 ... 0.25]"]}).to_csv("in.csv", index=False)
    selector = nnsel.make_selector("coverage", keep=5).fit("in.csv")
    assert selector.vectors_[:30].tolist() == vectors.tolist()
    assert selector.selection_.reasons[30] == "bad vector"


@pytest.mark.parametrize(
    ("name", "task"), [(None, "classification"), ("label", "classification"), ("age", "regression")]
)
def test_many_class_codes_of_an_embedding_are_classes(name, task):
    X = pd.DataFrame({"v": list(np.random.default_rng(0).normal(size=(400, 8)))})
    y = np.arange(400) % 40 if name is None else pd.Series(np.arange(400) % 40, name=name)
    assert nnsel.select(X, y, "random", keep=0.5).info["task"] == task
    assert nnsel.evaluate(X, y, "random", keep=0.5, cv=2, model="1nn").task == task


def test_duplicates_tells_rows_apart_by_a_list_that_is_not_embedded():
    table = pd.DataFrame({"size": [1.5, 1.5, 1.5, 2], "place": [[0.5, 1], [0.5, 2]] * 2})
    assert nnsel.select(table, method="duplicates").indices.tolist() == [0, 1, 3]


def test_a_shared_system_prompt_does_not_lead_the_embedded_text():
    parts = [{"type": "image"}, {"type": "text", "text": "Why?"}]
    chat = [{"role": "system", "content": "Be kind."}, {"from": "human", "value": parts}]
    assert as_prose(chat) == "Why?\nBe kind."


def test_a_left_out_text_names_the_flag_and_an_idle_encoder_is_refused():
    table = FRAME[["text"]].assign(size=np.linspace(0, 1, 24))
    with pytest.warns(UserWarning, match="--embed text"):
        nnsel.select(table, LABELS, "coverage")
    with pytest.raises(ValueError, match="--embed"):
        nnsel.select(table, LABELS, "coverage", encoder="tfidf")
    with pytest.raises(ValueError, match="Did you mean 'text'"):
        nnsel.select(table, LABELS, "coverage", embed="txt")
