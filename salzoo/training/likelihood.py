"""What training maximises: the LL of gaze, as the evaluator scores it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from salzoo.core.errors import SalzooError
from salzoo.data.video import Grid, Video
from salzoo.evaluation.plan import video_of
from salzoo.evaluation.study import gaze_of
from salzoo.models.predictor import DensityBatch
from salzoo.models.running import blamed
from salzoo.scoring.density import Density, pixels
from salzoo.training.features import Sample
from salzoo.training.trainee import Trainee


@dataclass(frozen=True, eq=False)
class Example:
    """One frame and the gaze on it."""

    sample: Sample
    frame: int
    video: Video
    x: Tensor
    y: Tensor
    weight: float
    """How many of the video's gaze points each of these stands for, so that videos count as they do in a score."""

    @property
    def n_gaze(self) -> float:
        """The points that the frame stands for."""
        return self.weight * len(self.x)


def examples(sample: Sample, centerbias: Grid) -> list[Example]:
    """One for each frame of the sample."""
    whole = gaze_of(sample.clip)
    gaze, video = whole.on(sample.frames), Video.open(video_of(sample.clip), sample.clip.name, centerbias)
    starts = np.searchsorted(gaze.frame, sample.frames[1:]).tolist()
    xs, ys = (values.tensor_split(starts) for values in pixels(gaze))
    weight = len(whole) / len(gaze)
    return [Example(sample, frame, video, x, y, weight) for frame, x, y in zip(sample.frames, xs, ys, strict=True)]


def total_bits(trainee: Trainee, example: Example) -> Tensor:
    """The differentiable sum of LL over the points that the frame stands for."""
    video, features = example.video, example.sample.features(example.frame, trainee.model.device)
    with blamed(trainee.model, video):
        logits = trainee.network.head(features[None], video, trainee.part)
        if logits.dim() != 3 or len(logits) != 1:
            raise SalzooError(f"its head gave shape {tuple(logits.shape)} for one frame, not 1 × rows × columns")
        probabilities = DensityBatch.from_logits(logits).log_density[0].exp()
        if not probabilities.isfinite().all():
            raise SalzooError(f"its density for frame {example.frame} is not finite; try a lower --learning-rate")
    if probabilities.is_mps:  # it lacks float64
        probabilities = probabilities.cpu()
    x, y = example.x.to(probabilities.device), example.y.to(probabilities.device)
    return Density(probabilities, video.width, video.height).at(x, y).log2().sum() * example.weight


def mean_bits(trainee: Trainee, scored: Sequence[Example], advance: Callable[[int], None]) -> float:
    """The LL of the model as it would predict."""
    total = 0.0
    with trainee.model.computing():
        for example in scored:
            total += float(total_bits(trainee, example))
            advance(1)
    return total / sum(example.n_gaze for example in scored)
