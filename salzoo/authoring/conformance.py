"""The conformance suite for models."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from salzoo.authoring.declarations import listing_fault, metadata_fault
from salzoo.authoring.experiments import Experiments
from salzoo.authoring.findings import Conformance, Finding
from salzoo.core.errors import SalzooError
from salzoo.core.progress import progress
from salzoo.models.choice import Weights, choose
from salzoo.models.hardware import pick_device
from salzoo.models.loading import load_models

_Checks = dict[str, Callable[[], str | None]]


def check_model(
    model: str | Path, *, weights: Weights = None, published: bool = False, device: str | None = None
) -> Conformance:
    """Check that a model keeps salzoo's contract. In a test: `assert salzoo.check_model("my-model")`.

    With `published`, its published weights are fetched and loaded, and must also follow a moving target.
    """
    if published and weights:
        raise SalzooError("--published checks the published file. Adopt yours with `salzoo fetch NAME --from PATH`.")
    (choice,) = choose([model], weights)
    if choice.maps:
        raise SalzooError(f"{choice.maps} holds precomputed maps, which `salzoo run` checks as it reads them.")
    experiments = Experiments(load_models([choice], pick_device(device), "fp32")[0])
    announced: _Checks = {
        "complete metadata": partial(metadata_fault, choice.spec),
        "light to list": partial(listing_fault, choice.spec),
    }
    checks: _Checks = {
        **({} if choice.origin or choice.record else announced),
        "one density a frame": experiments.densities,
        "no state between videos": experiments.state,
        "any subset or batch": experiments.subsets,
        "short and upright clips": experiments.shapes,
        "declared future": experiments.future,
        "declared past": experiments.past,
        **({"follows a moving target": experiments.following} if published else {}),
    }
    findings = []
    with progress(f"Checking {choice.label}", len(checks), "checks") as advance:
        for name, check in checks.items():
            findings.append(Finding(name, _fault(check)))
            advance(1)
    return Conformance(choice.label, tuple(findings))


def _fault(check: Callable[[], str | None]) -> str | None:
    try:
        return check()
    except SalzooError as error:
        return f"{error} It must yield one finite, normalised density for each frame asked for, on any video."
