import os

import pytest
from hypothesis import settings

# The tests run in one process a core, and their matrices are too small to gain from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

# No deadline: a first call can be slow while numba compiles.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def keep_vectors_out_of_the_users_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NNSEL_CACHE", str(tmp_path_factory.mktemp("vectors")))
        yield
