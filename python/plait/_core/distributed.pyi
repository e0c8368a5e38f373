# Written by python/bindings/write_stubs.py.
"""Collectives on flat lists of tensors."""

from typing import SupportsIndex

import plait._core
import plait._typing


def init() -> None: ...

def rank() -> int:
    """This process's number, from 0 to `size() - 1`."""

def size() -> int:
    """How many ranks the job has. Before `init` it is 1."""

def barrier() -> None:
    """Waits until every rank has called it."""

def all_reduce(values: plait._typing.TensorsLike, op: str) -> list[plait._core.Tensor]: ...

def weighted_mean(values: plait._typing.TensorsLike, weight: plait._typing.TensorLike) -> list[plait._core.Tensor]: ...

def broadcast(values: plait._typing.TensorsLike, root: SupportsIndex) -> list[plait._core.Tensor]: ...

def shard(x: plait._typing.TensorLike) -> plait._core.Tensor: ...

def bounds_of_share(rows: SupportsIndex) -> tuple[int, int]: ...

class Stats:
    """What a rank's collectives have cost."""

    @property
    def messages(self) -> int: ...

    @property
    def bytes(self) -> int: ...

    @property
    def waiting_seconds(self) -> float: ...

    @property
    def transfer_seconds(self) -> float: ...

    def __repr__(self) -> str: ...

def stats() -> Stats:
    """What this rank's collectives have cost so far."""
