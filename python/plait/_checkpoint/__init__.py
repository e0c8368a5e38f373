"""Checkpoints: the state of variables, models and iterators, by the names that lead to them."""

from plait._checkpoint.checkpoint import Checkpoint
from plait._checkpoint.manager import CheckpointManager
from plait._checkpoint.recent import latest_checkpoint

__all__ = ["Checkpoint", "CheckpointManager", "latest_checkpoint"]
