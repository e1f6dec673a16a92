"""Randomness that follows from its purpose alone, so that a resumed run draws what an unbroken one would."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from salzoo.core.files import digest

T = TypeVar("T")


def shuffled(items: Iterable[T], *purpose: object) -> list[T]:
    """JSON-like items in a random order. That of any two does not depend on which others there are."""
    return sorted(items, key=lambda item: digest(purpose, item))


@contextmanager
def seeded(device: str, *purpose: object) -> Iterator[None]:
    """Seed torch, and afterwards give the caller back the generators' states."""
    where = torch.device(device)
    with torch.random.fork_rng([where] if where.type == "cuda" else []):
        torch.manual_seed(int(digest(purpose)[:15], 16))
        yield
