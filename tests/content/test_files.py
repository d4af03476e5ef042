"""JSON Lines, text files, folders of images and Parquet are read, and rows go back as they came."""

import codecs
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import nnsel
from nnsel.data import images
from nnsel.data.content import find_content, open_image
from nnsel.data.tables import lines, open_table, parquet
from tests.content.samples import make_images, make_texts, to_bytes, write_photos

LINES = [
    '{"text":"caf\\u00e9  one" ,"label": 1}\r\n',
    '{ "label":2.50e0, "text": "two\u2028lines é" }\n',
    '{"text": "half an emoji \\ud83d", "label": 3}',
]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf8"), (codecs.BOM_UTF8, "utf8"), (codecs.BOM_UTF16_LE, "utf-16-le")],
)
def test_json_lines_come_back_byte_for_byte(mark, encoding):
    Path("in.jsonl").write_bytes(mark + "".join([LINES[0], "\n", *LINES[1:]]).encode(encoding))
    table = open_table("in.jsonl")
    assert table.frame["text"].tolist() == ["café  one", "two\u2028lines é", "half an emoji ?"]
    assert table.line_numbers.tolist() == [1, 3, 4]
    table.write("out.jsonl", [0, 1, 2])
    assert Path("out.jsonl").read_bytes() == mark + "".join(LINES).encode(encoding)


def test_a_changed_label_keeps_its_json_type():
    Path("in.jsonl").write_text('{"a": 1, "b": "1", "c": true}\n{"a":2,"b":"2","c":false}\n')
    changes = {"a": {0: "2"}, "b": {0: "2"}, "c": {0: "False"}}
    open_table("in.jsonl").write("out.jsonl", [0, 1], changes=changes)
    changed, same = Path("out.jsonl").read_text().splitlines()
    assert (changed, same) == ('{"a": 2, "b": "2", "c": false}', '{"a":2,"b":"2","c":false}')


def test_bad_lines_of_a_table_of_numbers_are_removed_rows(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 10_000)
    bad = [b'{"x": ', b"[1, 2]", b'{"x": "\xff"}', b"[" * 9000, b'{"x": 1' + b" " * 10_000 + b"}"]
    Path("in.jsonl").write_bytes(b"\n".join([b'{"x": 1.5}', *bad, b'{"x": 2.5}']))
    with pytest.warns(UserWarning, match="5 of 7 lines cannot be read.*line 2"):
        selection = nnsel.select("in.jsonl", method="duplicates")
    assert selection.reasons.tolist() == ["", *["malformed line"] * 4, "line too long", ""]
    assert "line 6" in selection.details["fault"][5]


@pytest.mark.parametrize(
    ("text", "message"), [('[\n {"a": 1}\n]', "one JSON document"), ("a,b\n1,2\n", "No line can")]
)
def test_a_file_that_is_not_json_lines_is_refused(text, message):
    Path("in.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        open_table("in.json")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('Well, it was "fine\nNo comma here\nOne, two, three; four\n', ["text"]),
        (
            "Hello, where is my card\nSorry, it is lost for good\nWell, send me a new one\n",
            ["text"],
        ),
        ("a,b\n1,2\n3,4\n", ["a", "b"]),
        ("a, b\n1, 2\n3, 4\n", ["a", "b"]),
        ("say\tn\nwhere is my card\t1\nit is lost, sorry\t2\n", ["say", "n"]),
        ("a b\n1 2\n3 4\n", ["a", "b"]),
        ("a b kind\n1.5 2 red\n3.5 4 blue\n", ["a", "b", "kind"]),
        ("Hello, where is my new card\n" * 5 + "Oh, it took 1,000 off my account\n", ["text"]),
    ],
)
def test_a_text_file_is_one_text_a_line_unless_it_has_cells(text, columns):
    Path("in.txt").write_text(text)
    table = open_table("in.txt")
    assert list(table.frame) == columns
    table.write("out.txt", range(table.n_rows))
    assert Path("out.txt").read_text() == text
    assert columns != ["text"] or table.frame["text"].tolist() == text.splitlines()


def test_a_folder_gives_its_images_and_classes_and_nothing_hidden():
    photos = write_photos(Path("photos"), 4)
    (photos / "red/00.png").rename(photos / "red/00.PNG")
    for name in ".cache/a.png", "red/._02.png", "__MACOSX/a.png", "red/Thumbs.db", "red/a.heic":
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_bytes(b"x")
    (photos / "blue/loop").symlink_to(photos.resolve())
    with pytest.warns(UserWarning, match="1 files.*red/a.heic"):
        cells = open_table(photos).cells(range(4))
    assert cells["path"].tolist() == ["blue/01.png", "blue/03.png", "red/00.PNG", "red/02.png"]
    assert cells["label"].tolist() == ["blue", "blue", "red", "red"]
    assert list(open_table(photos / "blue" / ".." / ".cache").frame) == ["path"]


def test_splits_are_not_taken_for_classes():
    write_photos(Path("all/train"), 4), write_photos(Path("all/test"), 2)
    with pytest.raises(ValueError, match=r"splits.*all/train"):
        open_table("all")


def test_links_take_new_classes_without_replacing_a_namesake():
    photos = write_photos(Path("photos"), 2)
    (photos / "red/00.png").rename(photos / "red/01.png")
    table = open_table(photos)
    table.link("new", [0, 1], {"label": {0: "red"}})
    found = {link.name: link.resolve().parent.name for link in Path("new/red").iterdir()}
    assert found == {"01.png": "red", "01-0.png": "blue"}
    for folder, label, message in ("new", "a", "exists"), ("b", "../a", "cannot name"):
        with pytest.raises(ValueError, match=message):
            table.link(folder, [0], {"label": {0: label}})
    assert sorted(os.listdir()) == ["new", "photos"]


def test_parquet_keeps_its_images_chats_and_vectors(monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_BYTES", 1000)
    structs = [{"bytes": to_bytes(image), "path": None} for image in make_images(6)[0]]
    source = pa.table(
        {
            "image": [*structs[:5], None],
            "messages": [[{"role": "user", "content": text}] for text in make_texts(6)[0]],
            "vector": pa.array([[0.5, row] for row in range(6)], pa.list_(pa.float32(), 2)),
            "tags": [[row] for row in range(6)],
        },
        metadata={"huggingface": "{}"},
    )
    os.mkdir("parts")
    pq.write_table(source, "parts/in.parquet")
    for path in "parts", "parts/in.parquet":
        table = open_table(path)
        assert find_content(table.frame) == {
            "image": "image",
            "messages": "text",
            "vector": "vectors",
        }
        table.write("out.parquet", [0, 2, 3, 5])
        kept = pq.read_table("out.parquet")
        assert kept.to_pylist() == source.take([0, 2, 3, 5]).to_pylist()
        assert kept.schema.equals(pq.read_schema("parts/in.parquet"), check_metadata=True)
    assert nnsel.read_table("parts")["image"][1] == structs[1]


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return to_bytes(Image.new("RGB", (4, 8), (128,) * 3), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("cell", "gray"),
    [
        (to_bytes(Image.new("L", (8, 4), 128)), 128),
        (to_bytes(Image.new("CMYK", (8, 4), (0, 0, 0, 127)), "JPEG"), 128),
        (to_bytes(Image.new("RGBA", (8, 4), (0, 0, 0, 127))), 128),
        (to_bytes(Image.new("P", (8, 4), 0), transparency=0), 255),
        (np.full((3, 4, 8), 0.5), 128),
        (turned(), 128),
    ],
    ids=["gray", "cmyk", "alpha", "palette", "channels first", "exif"],
)
def test_any_image_opens_upright_in_rgb(cell, gray):
    pixels = np.asarray(open_image(cell), int)
    assert pixels.shape == (4, 8, 3) and np.abs(pixels - gray).max() <= 2


def test_sixteen_bits_are_scaled_and_not_clipped():
    deep = Image.fromarray(np.array([[0, 30_000, 60_000]], np.uint16))
    assert np.asarray(open_image(to_bytes(deep)))[0, :, 0] == pytest.approx([0, 128, 255], abs=1)


def test_each_bad_image_is_a_removed_row_with_its_path(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    good = to_bytes(make_images(1)[0][0])
    files = {"a.png": good, "b.png": good[:200], "c.png": b"", "e.png": good}
    for name, data in (files | {"d.png": to_bytes(Image.new("1", (40, 40)))}).items():
        Path(name).write_bytes(data)
    selection = nnsel.select([f"{name}.png" for name in "abcdef"], method="duplicates")
    reasons = ["", *["unreadable image"] * 2, "image too large", "duplicate", "missing image"]
    assert selection.reasons.tolist() == reasons
    assert all(f"{'abcdef'[row]}.png" in selection.details["fault"][row] for row in (1, 2, 3, 5))
    selection.save("s.npz")
    assert json.dumps(nnsel.Selection.load("s.npz").details["fault"].tolist()).count(".png") == 4
