"""`salzoo run`."""

from typing import Annotated

import typer

from salzoo.cli import options
from salzoo.core.errors import SalzooError

_CALIBRATE = "Fit a blur, a nonlinearity and a centre term on other videos. By default only for the LL of 8-bit maps."


def run(
    models: options.Models,
    dataset: options.Dataset,
    data: options.Data = None,
    split: options.Split = None,
    weights: options.Weights = None,
    videos: options.Videos = None,
    every: options.Every = 1,
    subset: Annotated[str | None, typer.Option(help="Only a selection of frames that the dataset names.")] = None,
    metrics: Annotated[str | None, typer.Option(metavar="A,B", help="Of ll,ig,ige,auc,sauc,nss,cc,sim,kld.")] = None,
    protocol: options.Protocol = "salzoo",
    calibrate: Annotated[bool | None, typer.Option(help=_CALIBRATE)] = None,
    static: options.Static = False,
    gold_model: Annotated[str | None, typer.Option(metavar="MODEL", help="Add it to the gold standard.")] = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit one job array, and wait for it.")] = False,
    partition: Annotated[str | None, typer.Option(help="Slurm: the partition.")] = None,
    time: Annotated[int | None, typer.Option(metavar="MINUTES", help="Slurm: a task's time limit (240).")] = None,
    gpus: Annotated[int | None, typer.Option(help="Slurm: GPUs for each task (1).")] = None,
    cpus: Annotated[int | None, typer.Option(help="Slurm: CPUs for each task (4).")] = None,
    memory: Annotated[int | None, typer.Option(metavar="GB", help="Slurm: memory for each task.")] = None,
    tasks: Annotated[int | None, typer.Option(help="Slurm: the most tasks to share the videos (16).")] = None,
    json: options.Json = False,
) -> None:
    """Score models on a dataset. Repeating a command resumes it."""
    from salzoo.evaluation.evaluate import evaluate
    from salzoo.evaluation.slurm import Slurm
    from salzoo.evaluation.table import scores_table

    cluster = {
        "partition": partition,
        "minutes": time,
        "gpus": gpus,
        "cpus": cpus,
        "memory_gb": memory,
        "tasks": tasks,
    }
    cluster = {name: value for name, value in cluster.items() if value is not None}
    if cluster and not slurm:
        raise SalzooError("--partition, --time, --gpus, --cpus, --memory and --tasks go with --slurm.")
    results = evaluate(
        options.items(models) or list[str](),
        dataset,
        data=data,
        split=split,
        weights=options.weights_by_role(weights),
        videos=options.items(videos),
        every=every,
        subset=subset,
        metrics=options.items(metrics),
        protocol=protocol,
        calibrate=calibrate,
        static=static,
        gold_model=gold_model,
        device=device,
        precision=precision,
        slurm=Slurm(**cluster) if slurm else None,  # type: ignore[arg-type]
    )
    if json:
        options.print_json([result.to_dict() for result in results])
    else:
        print(scores_table(results))
