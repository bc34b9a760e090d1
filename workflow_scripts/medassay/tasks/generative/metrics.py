"""The metrics of generated images: each one's record, and its formula for one case.

To add a metric, write its record and its formula here, and pair them in `SIMILARITY` if it compares an image with its
reference, or in `RATIOS` if it rests on one image's regions. It then gets a column in `per_case.csv`, a mean and a
median. A formula returns NaN where it has no value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medassay.formats.volume import Array, Volume
from medassay.stats.metric import Metric
from medassay.tasks.generative.slabs import in_slabs

SSIM_WINDOW_SIDES = {"uniform": 7, "gaussian": 11}


@dataclass(frozen=True)
class ImagePair:
    """A generated image and its reference, on one grid, and clipped if the config asks for that."""

    reference: Volume
    generated: Volume
    data_range: float
    ssim_window: str

    @cached_property
    def mean_errors(self) -> tuple[float, float]:
        """The mean squared difference and the mean absolute one, from a single pass over the voxels."""
        squared = 0.0
        absolute = 0.0
        for reference, generated in in_slabs(self.reference.voxels, self.generated.voxels):
            difference = reference - generated
            squared += float(np.square(difference).sum())
            absolute += float(np.abs(difference).sum())
        n_voxels = self.reference.voxels.size
        return squared / n_voxels, absolute / n_voxels


@dataclass(frozen=True)
class RegionValues:
    """One image's intensities within each of the config's `regions`. Any of them may be empty."""

    signal: Array
    background: Array
    noise: Array

    @cached_property
    def noise_sd(self) -> float:
        """The sample standard deviation of the noise region, or NaN where that region does not vary."""
        if self.noise.size > 1 and self.noise.min() < self.noise.max():
            return float(self.noise.std(ddof=1))
        return math.nan


def _error(name: str, label: str, description: str) -> Metric:
    return Metric(name=name, label=label, description=description, better="lower", lowest=0, rounding="significant")


MSE = _error(
    "mse",
    "MSE",
    "The mean squared error is the mean squared difference in intensity between the generated image and the "
    "reference image.",
)


def mse(images: ImagePair) -> float:
    """MSE = mean((reference - generated)²)."""
    squared, _ = images.mean_errors
    return squared


RMSE = _error(
    "rmse",
    "RMSE",
    "The root mean squared error is the square root of the mean squared error of each image, in the unit of the "
    "intensities.",
)


def rmse(images: ImagePair) -> float:
    """RMSE = sqrt(MSE)."""
    return math.sqrt(mse(images))


MAE = _error(
    "mae",
    "MAE",
    "The mean absolute error is the mean absolute difference in intensity between the generated image and the "
    "reference image.",
)


def mae(images: ImagePair) -> float:
    """MAE = mean(|reference - generated|)."""
    _, absolute = images.mean_errors
    return absolute


PSNR = Metric(
    name="psnr",
    label="PSNR",
    description="The peak signal-to-noise ratio measures how closely the intensities of the generated image match "
    "those of the reference image, in decibels. It is 10 log10 of the squared `data_range` divided by the mean "
    "squared error.",
    better="higher",
    unit="dB",
    failure_value=10,  # about that of an unrelated image
)


def psnr(images: ImagePair) -> float:
    """PSNR = 10 log10(range² / MSE), which is infinite for identical images."""
    error = mse(images)
    return 10 * math.log10(images.data_range**2 / error) if error else math.inf


SSIM = Metric(
    name="ssim",
    label="SSIM",
    description="The structural similarity index measures how closely the generated image matches the reference "
    "image in local brightness, contrast and structure, where 1 means identical. It is computed by scikit-image.",
    better="higher",
    lowest=-1,
    highest=1,
)


def ssim(images: ImagePair) -> float:
    """This is scikit-image's SSIM, over all axes of space and averaged over channels.

    The `gaussian` window is that of Wang et al. 2004, with a sigma of 1.5 and the population covariance. There is no
    value where a side of the image is shorter than the window.
    """
    from skimage.metrics import structural_similarity

    side = SSIM_WINDOW_SIDES[images.ssim_window]
    if min(images.reference.shape) < side:
        return math.nan
    window_options = {}
    if images.ssim_window == "gaussian":
        window_options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    channel_axis = -1 if images.reference.has_channels else None

    # The mean leaves out half a window at each edge, so slabs that overlap by a window add up to the whole.
    margin = side - 1
    total = 0.0
    for reference, generated in in_slabs(images.reference.voxels, images.generated.voxels, overlap=margin):
        similarity = structural_similarity(
            reference, generated, data_range=images.data_range, channel_axis=channel_axis, **window_options
        )
        total += (len(reference) - margin) * similarity
    return float(total / (images.reference.shape[0] - margin))


# In the order of the columns of `per_case.csv`.
SIMILARITY: dict[Metric, Callable[[ImagePair], float]] = {MSE: mse, RMSE: rmse, MAE: mae, PSNR: psnr, SSIM: ssim}
SLOW = (SSIM,)  # these are skipped while the files are only being checked
NEED_DATA_RANGE = (PSNR, SSIM)  # these carry a note that gives it

SNR = Metric(
    name="snr",
    label="SNR",
    description="The signal-to-noise ratio is the mean intensity of the signal region divided by the standard "
    "deviation of the noise region.",
    better="higher",
)


def snr(regions: RegionValues) -> float:
    """SNR = mean(signal) / SD(noise)."""
    return _mean(regions.signal) / regions.noise_sd


CNR = Metric(
    name="cnr",
    label="CNR",
    description="The contrast-to-noise ratio is the absolute difference in mean intensity between the signal and "
    "background regions, divided by the standard deviation of the noise region.",
    better="higher",
    lowest=0,
    interval_scale="other",
)


def cnr(regions: RegionValues) -> float:
    """CNR = |mean(signal) - mean(background)| / SD(noise)."""
    return abs(_mean(regions.signal) - _mean(regions.background)) / regions.noise_sd


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else math.nan


RATIOS: dict[Metric, Callable[[RegionValues], float]] = {SNR: snr, CNR: cnr}


def _of_reference(ratio: Metric) -> Metric:
    description = f"The {ratio.label} of the reference image, for comparison."
    return ratio.like(f"reference_{ratio.name}", f"Reference {ratio.label}", description, is_compared=False)


REFERENCE_RATIOS = {_of_reference(ratio): formula for ratio, formula in RATIOS.items()}
REFERENCE_SNR = _of_reference(SNR)
REFERENCE_CNR = _of_reference(CNR)

VISUAL_SCORE = Metric(
    name="likert_visual_score",
    label="Visual score",
    description="The mean of the scores that the readers gave to an image. The scale is set by `visual_scale`.",
    better="higher",
    rounding="coarse",
)

BY_NAME = {metric.name: metric for metric in (*SIMILARITY, *RATIOS, *REFERENCE_RATIOS, VISUAL_SCORE)}


def why_undefined(metric: Metric, ssim_window: str) -> str:
    """Returns why a case can lack a value of a metric, given the config's `ssim_window`."""
    if metric == SSIM:
        return f"a side of the image is shorter than the SSIM window of {SSIM_WINDOW_SIDES[ssim_window]} pixels"
    if metric == VISUAL_SCORE:
        return "no reader scored the image"
    if metric in SIMILARITY:
        return "the metric cannot be computed from the images"
    return "a region is missing or the noise region is constant"
