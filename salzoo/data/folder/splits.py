"""Puts videos in splits, groups and categories, by `dataset.yaml` or by the lists among the files."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from salzoo.core.errors import SalzooError, unknown
from salzoo.data.folder.config import Settings, UnsettledError
from salzoo.data.folder.listing import Videos, spelt, split_among, split_name, suffix
from salzoo.data.folder.suggest.columns import Roles
from salzoo.data.folder.suggest.files import Source, roles_of

_SPLITS_LINE = "splits: {train: [NAME, NAME], val: [NAME]}  # * in a name matches anything"


def assigned(field: str, members: Mapping[str, Sequence[str]], videos: Videos, partial: bool) -> dict[str, str]:
    """By video, from the `splits`, `groups` or `categories` of `dataset.yaml`."""
    owners: dict[str, str] = {}
    for owner, labels in members.items():
        for label in labels:
            video = videos.find(label, split_name(owner))
            names = [video.name] if video else [v.name for v in videos.all if fnmatch.fnmatchcase(v.name, label)]
            if not names and not partial:
                raise unknown("video", label, (video.name for video in videos.all), f"under `{field}`")
            for name in names:
                if owners.setdefault(name, owner) != owner:
                    raise SalzooError(f"`{field}` has {name} under both {owners[name]} and {owner}.")
    return owners


def lists_splits(source: Source, videos: Videos, settings: Settings) -> bool:
    """Whether it is like `splits.json`, `train.txt`, or a table of videos with a split column."""
    roles, header = _roles(source, videos, settings), source.header or {}
    if settings.splits or {"x", "y", "frame", "time"} & roles.keys():
        return False
    by_column = len({split_among([name]) for name in header} - {None}) > 1
    return by_column or _is_list(source) or ("video" in roles and "split" in {*roles, *source.fields})


def claims_of(source: Source, videos: Videos, settings: Settings) -> Iterator[tuple[str, str]]:
    """The names of the videos in such a file, each with its split."""
    for label, split in _entries(source, videos, settings):
        if split and (video := videos.find(label, split_name(split))):
            yield video.name, split_name(split)


def agreed(claims: Mapping[str, set[str]]) -> dict[str, str]:
    """The one split that all files give each video."""
    for name, splits in claims.items():
        if len(splits) > 1:
            raise UnsettledError(f"The files put {name} in {' and in '.join(sorted(splits))}.", _SPLITS_LINE)
    return {name: split for name, splits in claims.items() for split in splits}


def _roles(source: Source, videos: Videos, settings: Settings) -> Roles:
    """The roles of a table's columns. What the settings say of the gaze's columns holds only if it has them too."""
    header = source.header or {}
    own = {
        role: names
        for role, names in settings.columns.items()
        if role == "split" or header.keys() & spelt(names, header)
    }
    return roles_of(source, videos, replace(settings, columns=own))


def _is_list(source: Source) -> bool:
    return "split" in source.fields and suffix(source.file.name) == ".txt" and len(source.header or {}) == 1


def _entries(source: Source, videos: Videos, settings: Settings) -> Iterator[tuple[str, str]]:
    from salzoo.data.folder.formats import opened
    from salzoo.data.folder.formats.cells import labels

    path, roles = source.file.fetch(), _roles(source, videos, settings)

    def column(name: str) -> list[str]:
        with opened(source.file.name, path.open("rb"), settings) as table:
            coded = [labels(batch[name]) for batch in table.batches([name])]
        return [texts[code] for codes, texts in coded for code in codes]

    if _is_list(source):
        lines = path.read_text("utf-8-sig", "replace").splitlines()
        yield from ((line.strip(), source.fields["split"]) for line in lines)
    elif "video" not in roles:
        for name in filter(lambda name: split_among([name]), source.header or {}):
            yield from ((label, name) for label in column(name))
    else:
        for name in roles["video"]:
            names = column(name)
            splits = column(roles["split"][0]) if "split" in roles else [source.fields["split"]] * len(names)
            yield from zip(names, splits, strict=False)
