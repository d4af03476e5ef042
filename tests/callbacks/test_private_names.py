"""The private names of Lightning that nnsel/callbacks/_lightning.py leans on are still there."""

import inspect

from lightning.pytorch.callbacks import LambdaCallback

from tests.callbacks.helpers import fit


def test_lightning_still_has_the_names_and_the_habit_that_we_rely_on():
    def check(trainer, module):
        loop, epoch_loop = trainer.fit_loop, trainer.fit_loop.epoch_loop
        assert len(loop._combined_loader.flattened) == 1
        assert loop._combined_loader.limits == [6]
        assert loop.max_batches == trainer.val_check_batch == 6
        assert not getattr(loop, "is_resuming", False) and not epoch_loop.restarting
        assert epoch_loop.batch_progress.current.ready == 0
        assert callable(epoch_loop.batch_progress.reset_on_run)
        assert callable(module._on_before_batch_transfer)
        source = inspect.getsource(epoch_loop.on_run_start)
        resuming = " and not self.trainer.fit_loop.is_resuming" * hasattr(loop, "is_resuming")
        assert f"current_epoch > 0{resuming} and not self.restarting:" in source
        assert "data_fetcher.fetched += self.batch_progress.current.ready" in source
        checked.append(True)

    checked = []
    fit(LambdaCallback(on_train_start=check), max_epochs=1)
    assert checked
