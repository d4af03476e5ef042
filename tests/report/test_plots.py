import base64
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import nnsel
from nnsel.front import Point
from nnsel.report.figures import to_data_url
from nnsel.report.row_map import MAX_POINTS
from tests.evaluation.samples import make_blobs

ODD = "$\\oops$ <b>\x07名"


def read_texts(figure):
    svg = ElementTree.fromstring(base64.b64decode(to_data_url(figure).partition(",")[2]))
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.slow
def test_names_labels_and_reasons_stay_text():
    X, y = make_blobs(50)
    selection = nnsel.Selection(y == 0, scores=X[:, 0], reasons=ODD)
    figure = selection.plot(pd.DataFrame(X, columns=[ODD, "b"]), np.array([ODD, "_other"])[y])
    texts = read_texts(figure)
    assert texts.count(ODD.replace("\x07", " ")) == 4 and "_other" in texts
    assert "<b>" not in selection._repr_html_() and "&lt;b&gt;" in selection._repr_html_()


def test_the_map_shows_each_row_on_its_side_and_samples_a_large_one():
    X, y = make_blobs(3000)
    mask = np.arange(3000) < 10
    kept, removed = nnsel.Selection(mask).plot(X, y).axes[:2]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    assert np.allclose(kept.collections[0].get_offsets(), standard[mask])
    assert len(removed.collections[0].get_offsets()) == MAX_POINTS
    with pytest.raises(ValueError, match="X has 5 rows"):
        nnsel.Selection(mask).plot(X[:5])


@pytest.mark.slow
@pytest.mark.parametrize("n_columns", [1, 5])
@pytest.mark.parametrize("target", [None, "classes", "numbers"])
def test_a_map_is_drawn_for_any_width_and_target(n_columns, target):
    X = np.random.default_rng(0).normal(size=(60, n_columns))
    y = {"classes": np.arange(60) % 15, "numbers": np.c_[X[:, 0], X[:, 0]]}.get(target)
    y = None if y is None else np.where(np.arange(60) == 3, np.nan, y.T).T
    figure = nnsel.Selection(np.ones(60, bool)).plot(X, y)
    assert {"60 kept", "0 removed"} <= set(read_texts(figure))


@pytest.mark.slow
def test_a_verdict_plots_its_scores_and_shows_in_a_notebook():
    verdict = nnsel.evaluate(*make_blobs(100, 0.2), "enn", model="1nn", cv=3, random_state=0)
    figure = verdict.plot()
    scores = [line.get_ydata()[0] for line in figure.axes[0].lines[:3]]
    assert scores == pytest.approx([each.mean for each in verdict.scores["accuracy"].values()])
    assert figure.axes[0].get_ylabel() == "held-out accuracy"
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert verdict.sentence in verdict._repr_html_()


@pytest.mark.parametrize("held_out", [0.3, np.nan])
def test_a_front_marks_its_chosen_point(held_out):
    small, large, whole = (Point(np.arange(10) < n, 1 / n, held_out, held_out) for n in (2, 5, 10))
    lines = nnsel.Front((small, large), whole, large).plot().axes[0].lines
    assert lines[0].get_xydata().tolist() == [[0.2, 0.5], [0.5, 0.2]]
    assert lines[-1].get_xydata().tolist() == [[0.5, 0.2 if np.isnan(held_out) else 0.3]]
