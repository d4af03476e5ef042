"""The processes of one run."""

from typing import Any, NamedTuple

from torch import distributed


class Ranks(NamedTuple):
    own: int = 0
    size: int = 1

    @classmethod
    def find(cls) -> "Ranks":
        """Those of torch's default process group, if there is one."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def gather(self, value: Any) -> list[Any]:
        """Each rank's `value`, in the order of the ranks. Every rank must call this."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values
