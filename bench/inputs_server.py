"""The settings, which every command reads."""

from harness import Workspace
from inputs import Case


def models(space: Workspace, size: int) -> list[str]:
    entries = (f'[models.m{n}]\nprovider = "openai"\nmodel = "model-{n}"\n' for n in range(size))
    space.write("ratchet.toml", "".join(entries))
    return ["log"]


def cases() -> list[Case]:
    return [Case("Settings", 50, "models", models, past_limit=(100_000, "over the limit of 1 MiB"))]
