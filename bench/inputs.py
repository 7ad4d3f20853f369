"""An input that `scale.py` measures. Each `inputs_*.py` lists some in its `cases()`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import Workspace


@dataclass(frozen=True)
class Case:
    name: str
    usual: int
    unit: str
    # Writes an input of the given size, and returns the arguments with which ratchet reads it.
    prepare: Callable[[Workspace, int], Sequence[str]]
    # A size that is refused, and words that the refusal must hold.
    past_limit: tuple[int, str] | None = None
    codes: Sequence[int] = (0,)
