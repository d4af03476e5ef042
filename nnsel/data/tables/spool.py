"""Keep the images of a Parquet table in a temporary file, so that memory does not hold them."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

PLACE = pa.struct([("start", pa.int64()), ("size", pa.int64()), ("path", pa.string())])


class Spool:
    """A file that lasts as long as any image in it is in use."""

    def __init__(self) -> None:
        handle, self.path = tempfile.mkstemp(prefix="nnsel-images-")
        os.close(handle)
        weakref.finalize(self, _remove, self.path, os.getpid())

    def store(self, images: pa.Array) -> pa.Array:
        """Append the bytes of these image structs, and give their places."""
        places: list[dict[str, Any] | None] = []
        with open(self.path, "ab") as file:
            for image in images.to_pylist():
                if image is not None:
                    start, data = file.tell(), image["bytes"]
                    size = None if data is None else file.write(data)
                    image = {"start": start, "size": size, "path": image["path"]}
                places.append(image)
        return pa.array(places, PLACE)

    def find(self, places: pa.ChunkedArray) -> list["SpooledImage | None"]:
        """The images at these places."""
        return [place and SpooledImage(self, **place) for place in places.to_pylist()]


@dataclass(frozen=True, eq=False, repr=False)
class SpooledImage(Mapping[str, Any]):
    """A Hugging Face image struct whose "bytes" are read when they are asked for."""

    spool: Spool
    start: int
    size: int | None
    path: str | None

    def __getitem__(self, key: str) -> Any:
        if key != "bytes" or self.size is None:
            return {"path": self.path, "bytes": None}[key]
        with open(self.spool.path, "rb") as file:
            file.seek(self.start)
            return file.read(self.size)

    def __iter__(self) -> Iterator[str]:
        return iter(("bytes", "path"))

    def __len__(self) -> int:
        return 2

    def __repr__(self) -> str:
        return self.path or f"image of {self.size or 0:,} bytes"


def is_image_struct(kind: pa.DataType) -> bool:
    """Whether this is the type of the images of Hugging Face's `datasets`."""
    names = {field.name for field in kind} if pa.types.is_struct(kind) else set()
    return names == {"bytes", "path"}


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner and os.path.exists(path):  # Not in a forked worker.
        os.remove(path)
