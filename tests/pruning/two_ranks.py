"""Run by test_adapters.py as each of two ranks. Writes what the rank saw to rank_N.json."""

import json
from pathlib import Path

from torch import distributed

from tests.pruning.adapters import ADAPTERS, train
from tests.pruning.test_adapters import ROWS, make_rules


def main():
    distributed.init_process_group("gloo")
    seen = {}
    for adapter in ADAPTERS:
        run = train(adapter, make_rules(), ROWS, learns=False, save_at=18, n_ranks=2)
        distributed.barrier()
        resumed = train(adapter, make_rules(), ROWS, learns=False, resume=True, n_ranks=2)
        seen[adapter] = {name: getattr(run, name) for name in ("steps", "retention", "last_rate")}
        seen[adapter] |= {"reasons": run.selection.reasons.tolist(), "resumed": resumed.steps}
    Path(f"rank_{distributed.get_rank()}.json").write_text(json.dumps(seen))
    distributed.barrier()


if __name__ == "__main__":
    main()
