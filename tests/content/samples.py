"""Small texts and images whose class is plain to see, and tiny encoders for them."""

import io
import json

import numpy as np
from PIL import Image

from nnsel.cli.app import main

WORDS = {
    "card": ["card", "pin", "swallowed", "atm", "contactless", "chip", "expired", "blocked"],
    "loan": ["loan", "interest", "mortgage", "repay", "borrow", "credit", "rate", "debt"],
}
COMMON = ["please", "my", "the", "why", "is", "help", "today", "again", "still", "not"]
COLORS = {"red": (200, 30, 30), "blue": (30, 30, 200)}


def make_texts(n_rows=80, seed=0):
    rng = np.random.default_rng(seed)
    labels = [list(WORDS)[row % 2] for row in range(n_rows)]
    words = ([*rng.choice(WORDS[label], 4), *rng.choice(COMMON, 3)] for label in labels)
    return [" ".join(rng.permutation(each)) for each in words], labels


def make_images(n_rows=12, seed=0):
    rng = np.random.default_rng(seed)
    labels = [list(COLORS)[row % 2] for row in range(n_rows)]
    pixels = (COLORS[label] + rng.integers(-30, 30, (12, 16, 3)) for label in labels)
    return [Image.fromarray(each.astype(np.uint8)) for each in pixels], labels


def to_bytes(image, kind="PNG", **settings):
    stream = io.BytesIO()
    image.save(stream, kind, **settings)
    return stream.getvalue()


def write_photos(folder, n_rows=12):
    for row, (image, label) in enumerate(zip(*make_images(n_rows), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        image.save(folder / label / f"{row:02}.png")
    return folder


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def run(*words):
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        return stop.code


def save_text_model(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *COMMON, *WORDS["card"], *WORDS["loan"]]
    vocabulary = {word: at for at, word in enumerate(words)}
    BertTokenizer(vocab=vocabulary, model_max_length=24).save_pretrained(folder)
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(words), intermediate_size=16, **size)).save_pretrained(
        folder
    )
    return str(folder)


def save_image_model(folder):
    import torch
    from transformers import ViTConfig, ViTForImageClassification

    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = ViTConfig(image_size=16, patch_size=8, intermediate_size=16, **size)
    torch.manual_seed(0)
    ViTForImageClassification(config).save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)
