from tests.callbacks.conftest import quiet_lightning_in_a_scratch_folder  # noqa: F401
