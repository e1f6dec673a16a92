"""Works through a plan's videos. Processes that run the same plan share them through locks."""

import itertools
from collections.abc import Callable, Sequence

from filelock import Timeout

from salzoo.core.files import digest, lock
from salzoo.core.progress import progress
from salzoo.evaluation.calibrating import calibrations
from salzoo.evaluation.plan import Plan, Task
from salzoo.evaluation.recording import Entrant, record_video
from salzoo.models.loading import load_models
from salzoo.models.running import Model

_SLOW_HINT = "This will take over an hour. For a quicker estimate, score every tenth frame with --every 10."


def work(plan: Plan, tasks: Sequence[Task], sigma: float | None) -> None:
    """Score what is missing of those videos. It returns once they are all done, here or elsewhere."""
    labels = {choice.label for task in tasks for choice in plan.missing(task)}
    choices = [choice for choice in plan.choices if choice.label in labels]
    models = load_models(choices, plan.device, plan.request.precision)
    total = sum(len(task.frames) for task in tasks)
    with progress("Scoring", total, "frames", _SLOW_HINT if plan.request.every == 1 else "") as advance:
        taken = [task for task in tasks if not _attempt(plan, task, models, sigma, advance, wait=False)]
        for task in taken:
            _attempt(plan, task, models, sigma, advance, wait=True)


def _attempt(
    plan: Plan,
    task: Task,
    models: Sequence[Model],
    sigma: float | None,
    advance: Callable[[int], None],
    wait: bool,
) -> bool:
    """False if another process holds the video."""
    identities = [choice.identity for choice in plan.choices]
    try:
        held = lock(digest(identities, task.digest, plan.study.key, plan.request.static)).acquire(blocking=wait)
    except Timeout:
        return False
    with held:
        missing = [model for model in models if plan.stored_key(model.choice, task) is None]
        for _, alike in itertools.groupby(missing, lambda model: plan.is_static(model.choice)):
            record_video(plan, task, [_entrant(plan, task, model, sigma) for model in alike], sigma, advance)
    return True


def _entrant(plan: Plan, task: Task, model: Model, sigma: float | None) -> Entrant:
    scope = plan.calibration(model.choice)
    calibration = calibrations(plan, model, sigma).of(task.clip) if scope else None
    return Entrant(model, plan.key(model.choice, task), calibration, scope == "all")
