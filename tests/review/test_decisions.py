"""`nnsel relabel` with the column nnsel_decision."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnsel.data.tables import open_table, parquet_folder
from nnsel.report.decisions import sign_rows
from tests.cli.test_select_command import run
from tests.review.samples import select, write_table

STORED = Path(__file__).parents[1] / "stored/reviewed_v1.csv"


def relabel(capsys, lines):
    lines.to_csv("reviewed.csv", index=False)
    return run(capsys, "relabel in.csv reviewed.csv --out new.csv")


def test_a_stored_review_still_applies(capsys):
    table = write_table()
    assert run(capsys, f"relabel in.csv {STORED} --out new.csv")[0] == 0
    table.loc[3, "label"] = "=fox"
    assert pd.read_csv("new.csv").equals(table.drop(7).reset_index(drop=True))


def test_a_spreadsheet_can_drop_and_keep_rows_of_removed_csv(capsys):
    table = write_table()
    select(capsys, "in.csv")
    lines = pd.read_csv("out/removed.csv")
    lines["nnsel_decision"] = lines["nnsel_row"].map({4: " Drop", 5: "keep", 8: "drop"})
    assert "Changed 1 of 12 rows, dropped 2" in relabel(capsys, lines)[1]
    table.loc[3, "label"] = "dog"
    assert pd.read_csv("new.csv").equals(table.drop([4, 8]).reset_index(drop=True))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines.assign(nnsel_row=lines["nnsel_row"] + 1), "not the row that was"),
        (lambda lines: lines.assign(nnsel_version=2), "Upgrade nnsel"),
        (lambda lines: lines.assign(nnsel_decision="dorp"), "Did you mean 'drop'"),
        (lambda lines: lines.assign(nnsel_decision="relabel"), "Write its label"),
        (lambda lines: pd.concat([lines, lines.assign(nnsel_decision="drop")]), "differently"),
        (lambda _: write_table().assign(nnsel_row=range(12), nnsel_decision="drop"), "every row"),
    ],
)
def test_a_review_that_cannot_be_followed_is_refused(capsys, spoil, message):
    write_table()
    code, _, err = relabel(capsys, spoil(pd.read_csv(STORED)))
    assert code == 2 and message in err and not Path("new.csv").exists()


def test_chats_that_differ_only_at_the_end_have_two_checks_also_when_left_on_disk(monkeypatch):
    monkeypatch.setattr(parquet_folder, "N_HEAD_ROWS", 2)
    chats = [[{"role": "user", "content": "word " * 500 + end}] for end in "abcd"]
    pd.DataFrame({"messages": chats}).to_parquet("in.parquet")
    rows = np.array([3, 0, 2])
    checks = sign_rows(open_table("in.parquet"), rows)
    assert len(set(checks)) == 3
    assert sign_rows(parquet_folder.ParquetFolder(Path("in.parquet")), rows) == checks


def test_a_run_without_findings_has_no_page(capsys):
    write_table()
    assert not select(capsys, "in.csv", "--keep 6", method="random").exists()
