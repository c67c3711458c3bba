"""What an npf job does where it is first started: check the labels, and fetch any weights."""

from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.npf.io.labels import read_labels
from tyndall.workflows.npf.job.settings import NpfSettings, TrainSettings
from tyndall.workflows.source_rules import SourceRules
from tyndall.workflows.workflow import Prepared

_HUB_MODEL = "timm/resnet18.a1_in1k"
_HUB_FILE = "model.safetensors"


def prepare(job: Job[NpfSettings, TrainSettings]) -> Prepared:
    """Faulty labels should show before any work, and compute nodes are often offline."""
    if job.train.labels:
        read_labels(job.train.labels, job.database.date_order)
    if job.train.model == "resnet18":
        imagenet_weights(job.train)
    return {}


# No `row_identity`: test days are drawn by their dates, and a scan that two files have counts once.
SOURCE_RULES = SourceRules(
    may_differ=("values", "variable", "time_column", "size_unit"),
    may_set=("date_order",),  # It also says how to read the labels.
    prepare=prepare,
)


def imagenet_weights(settings: TrainSettings) -> Path:
    """ResNet-18's weights: the user's file, or the hub's, which is fetched once and then cached."""
    if settings.weights:
        return settings.weights
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise UserError(
            'train.model = "resnet18" fetches its pretrained weights with the package '
            "huggingface_hub, which is not installed. In tyndall's folder, run: pip install '.[hub]'. "
            f"Or download {_HUB_FILE} of {_HUB_MODEL}, and name that file in train.weights."
        ) from None

    cached = try_to_load_from_cache(_HUB_MODEL, _HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(_HUB_MODEL, _HUB_FILE))
    except MemoryError:
        raise
    except Exception as error:  # The hub's client and its HTTP library raise many kinds.
        raise UserError(
            f"{_HUB_MODEL} could not be fetched from the Hugging Face hub ({type(error).__name__}). "
            f"Download its {_HUB_FILE} elsewhere, and name that file in train.weights."
        ) from None
