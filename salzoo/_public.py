"""The public names and where they live. Type checkers import this file; at run time it is only read."""

# ruff: noqa: F401
# mypy: implicit-reexport
from salzoo.analysis.analyze import analyze
from salzoo.analysis.compare import compare
from salzoo.analysis.crowd import gold_density
from salzoo.analysis.dataset_check import check_dataset
from salzoo.analysis.leaderboard import leaderboard
from salzoo.analysis.residuals import hardest_moments
from salzoo.authoring.conformance import check_model
from salzoo.authoring.scaffold import new_plugin
from salzoo.catalogue.fetching import fetch
from salzoo.catalogue.listing import info, list_datasets, list_models, list_plugins
from salzoo.catalogue.storage import cache_usage, clear_cache
from salzoo.core.errors import SalzooError, some
from salzoo.core.fetch import fetch_file
from salzoo.core.files import atomic, digest, lock, read_json, write_json
from salzoo.core.home import home
from salzoo.core.hooks import hookimpl
from salzoo.core.progress import notify, progress
from salzoo.core.registry import bundled_datasets, bundled_models
from salzoo.core.specs import DatasetSpec, ModelSpec, Source, Tree
from salzoo.data.cache import cached_gaze, cached_table
from salzoo.data.dataset import Clip, Dataset, DatasetRequest
from salzoo.data.folder.reader import FolderFile, read_folder, read_listing
from salzoo.data.gaze import Gaze, gaze_from_fixations, gaze_from_frames, gaze_from_samples
from salzoo.data.opening import load_dataset
from salzoo.data.probe import VideoInfo, numbered_images, probe
from salzoo.data.video import Video
from salzoo.evaluation.evaluate import evaluate
from salzoo.evaluation.result import Result
from salzoo.evaluation.slurm import Slurm
from salzoo.evaluation.stored import stored_results
from salzoo.export.predict import predict
from salzoo.models.accelerate import attention, keep_float32
from salzoo.models.checkpoint import StateDict, load_strictly, read_checkpoint
from salzoo.models.loading import load_model
from salzoo.models.predictor import DensityBatch, Ensemble, Predictor, Trainable
from salzoo.models.preprocess import Normalise, Resize
from salzoo.models.running import Model
from salzoo.models.stream import StreamModel
from salzoo.models.window import Window, WindowModel
from salzoo.report.site import write_report
from salzoo.training.export import export_model
from salzoo.training.finetune import finetune
