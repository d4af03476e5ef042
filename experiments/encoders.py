"""Embedding: its speed beside sentence-transformers, two encoders, and memory for images."""

import io
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import nnsel
from experiments.common import cpu_time, load, make_parser, print_table
from nnsel.networks.encoders import DEFAULTS, ContentEncoder

# The peak of a process of its own, once the model has run and once the command has.
MEASURE = """
import re, sys
from PIL import Image
from nnsel.cli.app import main
from nnsel.networks.encoders import ContentEncoder
def peak():
    print("peak", re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
source, encoder, out = sys.argv[1:]
ContentEncoder("image", encoder).embed([Image.new("RGB", (32, 32))])
peak()
try:
    main(["select", source, "--keep", "10%", "--encoder", encoder, "--out", out])
finally:
    peak()
"""


def time_texts(sets, name, scratch):
    """CPU seconds with the model loaded: the best of two turns, each with an empty cache."""
    peer = None
    if find_spec("sentence_transformers") and name != "tfidf":
        from sentence_transformers import SentenceTransformer

        peer = SentenceTransformer(name, device="cpu")
    encoder = ContentEncoder("text", name, "cpu")
    encoder.embed(["load the model"])
    for title, texts in sets.items():
        first, theirs, gap = np.inf, np.nan, np.nan
        for _ in range(2):
            os.environ["NNSEL_CACHE"] = tempfile.mkdtemp(dir=scratch)
            seconds, (vectors, _) = cpu_time(lambda texts=texts: encoder.embed(texts))
            first = min(first, seconds)
            if peer is not None:
                seconds, expected = cpu_time(lambda texts=texts: peer.encode(texts))
                theirs, gap = np.fmin(theirs, seconds), np.abs(vectors - expected).max()
        again, _ = cpu_time(lambda texts=texts: encoder.embed(texts))
        yield {
            "texts": f"{len(texts):,} {title}",
            "nnsel": first,
            "sentence-transformers": theirs,
            "ratio": first / theirs,
            "second run": again,
            "of the first": again / first,
            "largest difference": f"{gap:.0e}",
        }


def judge_encoders(texts, labels, names):
    for name in names:
        verdict = nnsel.evaluate(texts, labels, keep=0.1, encoder=name, cv=3, random_state=0)
        scores = verdict.scores["accuracy"]
        yield {"encoder": name} | {subset: each.mean for subset, each in scores.items()}


def write_images(folder, n_images, size, as_parquet):
    """Different JPEG files in two classes, as a folder or as one file of image structs."""
    rng, structs = np.random.default_rng(0), []
    for row in range(n_images):
        coarse = rng.integers(256, size=(max(size[1] // 8, 4), max(size[0] // 8, 4), 3))
        stream, name = io.BytesIO(), f"{'ab'[row % 2]}/{row}.jpg"
        Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.NEAREST).save(stream, "JPEG")
        structs.append({"bytes": stream.getvalue(), "path": name})
        if not as_parquet:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(stream.getvalue())
    n_bytes = sum(len(each["bytes"]) for each in structs)
    if not as_parquet:
        return folder, n_bytes
    pq.write_table(pa.table({"image": structs}), folder / "images.parquet", row_group_size=100)
    return folder / "images.parquet", n_bytes


def measure_memory(cases, encoder, scratch):
    for n_images, size, form in cases:
        with tempfile.TemporaryDirectory(dir=scratch) as home:
            (folder := Path(home, "in")).mkdir()
            source, n_bytes = write_images(folder, n_images, size, form == "Parquet")
            words = [sys.executable, "-c", MEASURE, source, encoder, Path(home, "out")]
            own = os.environ | {"NNSEL_CACHE": home}
            lines = subprocess.run(words, capture_output=True, text=True, check=True, env=own)
        peaks = (line.split()[1] for line in lines.stdout.splitlines() if line.startswith("peak"))
        model, whole = (int(each) // 1024 for each in peaks)
        yield {
            "images": f"{n_images:,} of {size[0]} x {size[1]}, {form}",
            "MB on disk": round(n_bytes / 2**20),
            "MB, model and libraries": model,
            "MB beside them": whole - model,
        }


def save_cheap_model(folder):
    """An untrained model as wide as the default one, which embeds 50,000 images in a minute."""
    from transformers import ViTConfig, ViTModel

    size = {"hidden_size": 384, "num_hidden_layers": 1, "num_attention_heads": 2}
    ViTModel(ViTConfig(image_size=16, intermediate_size=32, **size)).save_pretrained(folder)
    processor = '{"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}'
    (folder / "preprocessor_config.json").write_text(processor)
    return folder


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=["speed", "probe", "sizes", "count"])
    args = parser.parse_args()
    parts = [args.only] if args.only else ["speed", "probe", "sizes", "count"]
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, NNSEL_CACHE=scratch):
        if args.quick:
            texts = [f"my {('card', 'loan')[row % 2]} number {row} is late" for row in range(60)]
            print_table(time_texts({"made-up texts": texts}, "tfidf", scratch))
            print_table(judge_encoders(texts, [text.split()[1] for text in texts], ["tfidf"]))
            return
        if {"speed", "probe"} & set(parts):
            table, labels = load(args.data, "banking77_train", 4000)
            texts = table.iloc[:, 0].tolist()
        if "speed" in parts:
            ends = np.cumsum(np.random.default_rng(0).integers(1, 17, 300))
            joined = [" ".join(part) for part in np.split(np.array(texts), ends)[:-1]]
            sets = {"questions": texts[:2000], "of 1 to 16 joined questions": joined}
            print_table(time_texts(sets, DEFAULTS["text"], scratch))
        if "probe" in parts:
            print_table(judge_encoders(texts, labels, [DEFAULTS["text"], "tfidf"]))
        if "sizes" in parts:
            cases = [(48, (32, 32), "folder"), (48, (4000, 3000), "folder")]
            cases += [(48, (4000, 3000), "Parquet")]
            print_table(measure_memory(cases, DEFAULTS["image"], scratch))
        if "count" in parts:
            model = save_cheap_model(Path(scratch, "model"))
            print_table(measure_memory([(50_000, (32, 32), "folder")], model, scratch))


if __name__ == "__main__":
    main()
