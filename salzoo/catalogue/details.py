"""One model or dataset in full, as text."""

import textwrap

from salzoo.catalogue.listing import DatasetInfo, ModelInfo, download_text
from salzoo.core.progress import size_text
from salzoo.core.table import printable


def details(entry: ModelInfo | DatasetInfo) -> str:
    """A labelled line for each fact that the entry has."""
    spec = entry.spec
    facts = [
        *(_model_facts(entry) if isinstance(entry, ModelInfo) else _dataset_facts(entry)),
        ("Licence", spec.licence + " (non-commercial use only)" * spec.noncommercial),
        ("Verified", spec.verified),
        *(("Note", note) for note in spec.notes),
        ("Home", spec.homepage),
        ("Cite", spec.citation),
    ]
    wrapper = textwrap.TextWrapper(110, subsequent_indent=" " * 13, break_long_words=False, break_on_hyphens=False)
    lines = (wrapper.fill(f"{label:<13}{printable(text)}") for label, text in facts if text)
    return "\n".join([printable(f"{entry.name}: {spec.summary}"), "", *lines])


def _model_facts(model: ModelInfo) -> list[tuple[str, str]]:
    spec = model.spec
    past = "every earlier frame" if spec.past is None else f"{spec.past} earlier frames"
    files = [
        ("File", f"{role}: {source.member or source.filename}, from {source.url or source.page}")
        for role, source in spec.files.items()
    ]
    state = f"{size_text(model.size)}, {'here' if model.downloaded else 'not here yet'}"
    tuned = model.tuned and f"from {model.tuned.base}, on {len(model.tuned.seen)} videos of {model.tuned.dataset}"
    return [
        ("Variants", ", ".join(model.variants)),
        ("Members", ", ".join(spec.members)),
        ("Sees", f"{past}, {spec.future} later frames" + ", and the centre bias" * spec.uses_centerbias),
        ("Trained on", ", ".join(spec.trained_on)),
        ("Fine-tuned", tuned or ""),
        *files,
        ("Download", state if model.size else ""),
    ]


def _dataset_facts(dataset: DatasetInfo) -> list[tuple[str, str]]:
    archives = [("File", f"{source.filename}, from {source.url or source.page}") for source in dataset.spec.archives]
    return [("Download", download_text(dataset)), *archives, ("Here", dataset.folder or "")]
