"""Small inputs with planted findings, and the commands that a reviewer runs on them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import nnsel
from nnsel.selectors.base import Selector
from tests.cli.test_select_command import run

LABELS = ["cat", "dog", "N/A"]
MARKUP = '</script><!--<script><b id="bold">a & b</b> {{ 1 }} "quoted"; café'


@dataclass(kw_only=True, eq=False, repr=False)
class Planted(Selector):
    """Rows 3, 4 and 5 have the wrong label, 7 copies 1, 8 is an outlier, and 9 is not needed."""

    takes_outputs = True
    needs_target = _uses_space = False

    def _select(self, data):
        reasons, twins = np.full(data.n_rows, "", object), np.full(data.n_rows, -1)
        reasons[7:10], twins[7] = ("near duplicate", "outlier", "redundant"), 1
        details = {"duplicate_of": twins}
        if data.task is not None:
            reasons[3:6] = "wrong label"
            moved = (data.y + 1) % data.n_classes if data.n_classes else 1 - data.y
            details |= {"suggested": data.target.decode(moved)}
            details |= {"chance_wrong": np.maximum(1 - np.arange(data.n_rows) / 20, 0)}
        return nnsel.Selection(reasons == "", reasons=reasons, details=details)


def select(capsys, file, options="--target label", method=f"{__name__}:Planted"):
    code, _, err = run(capsys, f"select {file} --method {method} --no-verdict --out out {options}")
    assert code == 0, err
    return Path("out/review.html")


def write_table(path="in.csv", n_rows=12):
    rows = np.arange(n_rows)
    labels = np.array(["cat", "dog", "=fox"])[rows % 3]
    frame = pd.DataFrame({"x": rows**2 / 4, "<i>y": rows % 2 * 0.5, "label": labels})
    frame.to_csv(path, index=False)
    return frame


def write_tickets(path="in.jsonl"):
    texts = [f"Ticket number {row} is about one of the animals. {MARKUP}" for row in range(12)]
    lines = [json.dumps({"text": t, "label": LABELS[row % 3]}) for row, t in enumerate(texts)]
    Path(path).write_text("".join(f"{line}  \n" for line in lines))


def write_photos(folder="photos"):
    """Rows 0 to 5 are cats and 6 to 11 are dogs. Each is a little brighter than the last."""
    for row in range(12):
        path = Path(folder, "cat" if row < 6 else "dog", f"{row:02d}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (600, 400), (20 * row, 0, 0)).save(path)
