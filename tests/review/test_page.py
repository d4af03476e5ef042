"""review.html in a real browser, and then `nnsel relabel` on the file that it saves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnsel.report import review_page
from tests.cli.test_select_command import run
from tests.review.samples import MARKUP, select, write_photos, write_table, write_tickets

pytestmark = pytest.mark.slow


def visit(page, path):
    page.goto(path.resolve().as_uri())


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(download.value.suggested_filename)
    return pd.read_csv("reviewed.csv", sep=None, engine="python", encoding="utf-8-sig", dtype=str)


def relabel(capsys, file, new, options=""):
    code, out, err = run(capsys, f"relabel {file} reviewed.csv --out {new} {options}")
    assert code == 0, err
    return out


def list_rows(page, which="article"):
    return page.locator(which).evaluate_all("cards => cards.map(card => +card.dataset.row)")


def test_keys_settle_a_table_and_only_what_was_reviewed_changes(page, capsys):
    table = write_table()
    visit(page, select(capsys, "in.csv"))
    assert list_rows(page) == [3, 4, 5, 7, 8]
    first = page.locator("article").first
    assert first.locator(".finding").inner_text().split() == (
        ["wrong", "label", "cat", "→", "dog", "85%", "likely", "wrong"]
    )
    assert first.locator("tr").count() == 5 and "<i>y" in first.inner_text()
    press(page, "l f Enter r j a d u")
    assert page.inner_text("#left") == "2 of 5 left" and list_rows(page, ".current") == [8]
    saved = save(page)
    assert saved[["nnsel_row", "nnsel_decision"]].to_numpy().tolist() == [
        ["3", "relabel"],
        ["4", "keep"],
        ["7", "drop"],
    ]
    assert saved["nnsel_suggested"][0] == "'=fox"
    assert "Changed 1 of 12 rows, dropped 1" in relabel(capsys, "in.csv", "new.csv")
    table.loc[3, "label"] = "=fox"
    assert Path("new.csv").read_text() == table.drop(7).to_csv(index=False, lineterminator="\n")


def test_work_survives_a_reload_a_longer_input_and_a_lost_browser(page, capsys):
    write_table()
    visit(page, select(capsys, "in.csv"))
    page.click("[data-row='4'] [data-action=accept]")
    page.click("[data-row='3'] [data-action=drop]")
    page.reload()
    assert list_rows(page, "[data-decision]") == [3, 4] and list_rows(page, ".current") == [5]
    saved = save(page)
    write_table(n_rows=15)
    visit(page, select(capsys, "in.csv"))
    assert page.inner_text("#left") == "3 of 5 left"
    page.evaluate("localStorage.clear()")
    page.reload()
    assert page.inner_text("#left") == "5 of 5 left"
    page.set_input_files("#file", "reviewed.csv")
    page.get_by_text("Loaded 2 of 2").wait_for()
    assert save(page).equals(saved)
    write_table().assign(x=np.arange(12) / 7).to_csv("in.csv", index=False)
    visit(page, select(capsys, "in.csv"))
    assert page.inner_text("#left") == "5 of 5 left"


def test_filters_narrow_the_list_and_undo_finds_its_row(page, capsys):
    write_table()
    visit(page, select(capsys, "in.csv"))
    page.select_option("#class", "dog")
    assert list_rows(page) == [4, 7]
    page.select_option("#reason", "near duplicate")
    assert page.locator("article td:first-child").all_inner_texts() == ["row 7", "kept row 1"]
    press(page, "a")
    assert page.inner_text("#left") == "4 of 5 left, 0 in this view"
    page.select_option("#state", "left")
    press(page, "a j")
    assert list_rows(page) == [] and page.inner_text("#left").startswith("4 of 5")
    press(page, "u")
    assert list_rows(page, ".current") == [7] and page.inner_text("#left") == "5 of 5 left"


def test_texts_stay_text_and_other_json_lines_stay_byte_for_byte(page, capsys):
    write_tickets()
    visit(page, select(capsys, "in.jsonl"))
    assert page.locator(".own .words").first.inner_text().endswith(MARKUP)
    assert page.locator("#bold").count() == 0 and page.locator(".current .tile").count() == 4
    press(page, "l N Enter l e m u Enter")
    assert page.is_visible("dialog"), "A label that is new must be chosen on purpose."
    press(page, "ArrowDown Enter d")
    save(page)
    assert "--new-labels" in page.inner_text("#message")
    relabel(capsys, "in.jsonl", "new.jsonl", "--new-labels")
    old, new = (Path(name).read_bytes().splitlines(True) for name in ("in.jsonl", "new.jsonl"))
    assert new[:3] + new[5:] == old[:3] + old[6:]
    for row, label in {3: "N/A", 4: "emu"}.items():
        assert json.loads(new[row]) == json.loads(old[row]) | {"label": label}


def test_leaks_stand_beside_the_test_set_and_a_malformed_line_can_be_dropped(page, capsys):
    texts = [" ".join(f"{letter * 3}{n}" for n in range(6)) for letter in "abcdefghijklmn"]
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    Path("in.jsonl").write_text("".join([*lines[:12], '{"text": "<b>cut\n']))
    Path("test.jsonl").write_text("".join(lines[:10:-1]))
    visit(
        page, select(capsys, "in.jsonl", "--against test.jsonl --encoder tfidf", "near-duplicates")
    )
    assert sorted(list_rows(page)) == [11, 12]
    assert page.locator("[data-row='11'] .words").all_inner_texts() == [texts[11]] * 2
    assert "test row 2" in page.inner_text("[data-row='11']")
    assert page.inner_text("[data-row='12'] .words") == '{"text": "<b>cut'
    press(page, "a a")
    save(page)
    relabel(capsys, "in.jsonl", "new.jsonl")
    assert Path("new.jsonl").read_text() == "".join(lines[:11])


def test_a_folder_shows_pictures_and_becomes_a_new_folder_of_links(page, capsys):
    write_photos()
    before = {path: path.read_bytes() for path in Path("photos").rglob("*.png")}
    visit(page, select(capsys, "photos", ""))
    sizes = "images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))"
    assert page.locator(".current img").evaluate_all(sizes) == [320, 160, 160, 160]
    copies = page.locator("[data-row='7'] .path").all_inner_texts()
    assert copies == ["dog/07.png", "cat/01.png"]
    press(page, "a r d")
    assert save(page)["nnsel_about"].tolist() == ["cat/03.png", "cat/04.png", "cat/05.png"]
    relabel(capsys, "photos", "new")
    links = {path.stem: path for path in Path("new").rglob("*.png")}
    assert sorted(p.stem for p in Path("new/cat").iterdir()) == ["00", "01", "02", "04"]
    assert len(links) == 11 and links["03"].parent.name == "dog"
    assert links["03"].samefile("photos/cat/03.png")
    assert before == {path: path.read_bytes() for path in Path("photos").rglob("*.png")}


def test_parquet_from_hugging_face_shows_its_images_and_the_names_of_its_codes(page, capsys):
    write_photos()
    paths = sorted(Path("photos").rglob("*.png"))
    images = [{"bytes": path.read_bytes(), "path": None} for path in paths]
    info = {"info": {"features": {"label": {"names": ["cat", "dog", "emu"]}}}}
    columns = {"image": images, "label": np.arange(12) % 3}
    pq.write_table(pa.table(columns, metadata={"huggingface": json.dumps(info)}), "in.parquet")
    visit(page, select(capsys, "in.parquet"))
    assert "cat (0) → dog (1)" in " ".join(page.inner_text(".current .finding").split())
    assert page.locator(".current img").count() == 4
    press(page, "l e m Enter d")
    save(page)
    relabel(capsys, "in.parquet", "new.parquet")
    new = pq.read_table("new.parquet").to_pydict()
    assert new["label"][:5] == [0, 1, 2, 2, 2] and new["image"] == images[:4] + images[5:]


@pytest.mark.parametrize(
    ("targets", "keys", "wanted", "mark"),
    [
        ("size", "l 7 , 5 Enter", {"size": 7.5}, ","),
        ("size,age", "l 2 Tab 9 , Enter Backspace Enter", {"size": 2, "age": 9}, "."),
        ("odd,even", "l e Enter", {"odd": 0, "even": 1}, "."),
        ("odd,third", "a", {"odd": 0, "third": 0}, "."),
    ],
)
def test_numbers_and_several_columns_are_corrected(page, capsys, targets, keys, wanted, mark):
    rows = np.arange(12)
    columns = {"x": rows / 3, "size": rows**2 + 0.25, "age": 40.5 - rows, "odd": rows % 2}
    table = pd.DataFrame(columns | {"even": 1 - rows % 2, "third": (rows % 3 == 0) * 1})
    table.to_csv("in.csv", sep=";", decimal=mark, index=False)
    visit(page, select(capsys, "in.csv", f"--target {targets}"))
    press(page, f"{keys} r d")
    save(page)
    relabel(capsys, "in.csv", "new.csv")
    table, new = (pd.read_csv(name, sep=";", decimal=mark) for name in ("in.csv", "new.csv"))
    table.loc[3, list(wanted)] = list(wanted.values())
    assert new.equals(table.drop(5).reset_index(drop=True))


def test_many_copies_come_a_page_at_a_time_up_to_a_stated_limit(page, capsys, monkeypatch):
    monkeypatch.setattr(review_page, "MAX_CASES", 5000)
    pd.DataFrame({"x": np.arange(5200) % 100 / 3}).to_csv("in.csv", index=False)
    visit(page, select(capsys, "in.csv", "", method="duplicates"))
    assert "first 5,000 of 5,100" in page.inner_text("main > p")
    assert len(list_rows(page)) == 25 and not page.is_visible("[data-action=relabel]")
    press(page, "ArrowRight k a a")
    assert page.inner_text("#range") == "26\u201350 of 5,000"
    assert save(page)["nnsel_row"].tolist() == ["124", "125"]
    assert "dropped 2" in relabel(capsys, "in.csv", "new.csv")
