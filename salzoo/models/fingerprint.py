"""What tells one model's predictions from another's in a result's identity."""

from collections.abc import Sequence

import msgspec


class Fingerprint(msgspec.Struct, frozen=True, kw_only=True):
    """All that is particular to a model and can change its predictions. An ensemble's covers its members."""

    code: str
    """A bundled model's class and its plugin's version, or a digest of what a third party's code does."""
    options: str
    """A digest of the constructor's arguments."""
    weights: dict[str, str]
    """The SHA-256 of each declared file, by role."""
    tensors: str | None = None
    """A digest of the tensors that a third party's model holds once it is loaded, wherever they came from."""
    settings: str | None = None
    """A digest of the numbers and keywords that it holds, which may have come from a file or the environment."""


class Reads(msgspec.Struct, frozen=True):
    """What a third party's model took in during a run, other than the videos."""

    files: dict[str, str | None]
    """The SHA-256 of each file, by its absolute path."""
    tensors: str | None
    """A digest of the tensors that it holds after predicting, if they are not those that it was loaded with."""
    place: str
    """A digest of where its code lay."""


GOLD = Fingerprint(code="gold standard", options="", weights={})
"""The fingerprint of the gold standard, whose version is the protocol's."""
MAPS = Fingerprint(code="precomputed maps", options="", weights={})
"""The fingerprint of any folder of maps. The maps themselves count video by video."""


def joined_fingerprint(parts: Sequence[Fingerprint], weights: dict[str, str]) -> Fingerprint:
    """One fingerprint from a model's own and those of any members."""

    def joined(name: str) -> str:
        return " + ".join(getattr(part, name) for part in parts if getattr(part, name))

    return Fingerprint(
        code=joined("code"),
        options=joined("options"),
        weights=weights,
        tensors=joined("tensors") or None,
        settings=joined("settings") or None,
    )
