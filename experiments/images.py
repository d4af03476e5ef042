"""Fashion-MNIST and CIFAR-10 as tensors, and CIFAR-10 as DINOv2 vectors."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import torch

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.


def load_fashion(part):
    """Pixels as bytes, and labels. `part` is "train" or "t10k"."""

    def read(name, offset):
        raw = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(raw, np.uint8, offset=offset))

    return read("images-idx3", 16).view(-1, 1, 28, 28), read("labels-idx1", 8).long()


def load_cifar(folder, name, n_rows=None):
    """Pixels as bytes, and a table of the columns of labels."""
    from PIL import Image

    table = pd.read_parquet(next(Path(folder).rglob(f"{name}.parquet")))[:n_rows]
    images = [np.asarray(Image.open(io.BytesIO(cell["bytes"]))) for cell in table.pop("image")]
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2), table


@torch.no_grad()
def embed_cifar(folder, name, n_rows, cache):
    """As `load_cifar`, with DINOv2-small's vectors at 98 pixels, which are kept in `cache`."""
    from transformers import AutoModel

    pixels, labels = load_cifar(folder, name, n_rows)
    path = Path(cache) / f"{name}-{n_rows}.pt"
    if not path.exists():
        model, vectors = AutoModel.from_pretrained("facebook/dinov2-small").eval(), []
        mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        for batch in pixels.split(50):
            large = torch.nn.functional.interpolate(batch / 255, 98, mode="bicubic")
            with torch.autocast("cpu"):
                vectors.append(model((large - mean) / spread).pooler_output.float())
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(torch.cat(vectors), path)
    return torch.load(path), labels
