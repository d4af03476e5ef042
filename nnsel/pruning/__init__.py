"""Selection inside training: row tracking, the two rules and `Pruner`. It knows no trainer.

Users take the rules from `nnsel.callbacks`, where they are Lightning callbacks as well.
"""
