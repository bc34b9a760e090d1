"""MedMNIST's data set classes. They need no PyTorch, and read images only when asked for them."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medassay.medmnist.archive import Archive
from medassay.medmnist.download import download as fetch
from medassay.medmnist.export import available_cores, export_images, export_montage
from medassay.medmnist.public import public_errors
from medassay.medmnist.registry import DEFAULT_ROOT, DataSet, require_split, size_flag

Transform = Callable[[Any], Any]


class _Split:
    flag: ClassVar[str]

    @public_errors()
    def __init__(
        self,
        split: str,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
        as_rgb: bool = False,
        root: str | Path = DEFAULT_ROOT,
        size: int | None = None,
        mmap_mode: str | None = None,  # accepted and unused: NumPy ignores it for an npz
    ) -> None:
        data_set = DataSet.named(self.flag, size)
        self.split, self.root, self.info = require_split(split), root, data_set.info
        self.size, self.size_flag = data_set.size, size_flag(data_set.size)
        self.transform, self.target_transform, self.as_rgb = transform, target_transform, as_rgb
        if download:
            fetch(data_set, root)
        self._archive = Archive(data_set, root)
        self.labels = self._archive.labels(split)

    @cached_property
    @public_errors()
    def imgs(self) -> NDArray[Any]:
        """The whole split in memory. `save` and `montage` do without it."""
        return self._archive.images(self.split).read()

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(split={self.split!r}, size={self.size}, root={str(self.root)!r})"

    def _current(self) -> Archive:
        """As in MedMNIST, changes to `imgs` and `labels` are what gets saved."""
        loaded = {"labels": self.labels, **({"images": self.imgs} if "imgs" in vars(self) else {})}
        return self._archive.with_arrays({f"{self.split}_{kind}": np.asarray(own) for kind, own in loaded.items()})

    def _item(self, image: Any, index: int) -> tuple[Any, Any]:
        target = self.labels[index].astype(int)
        return (
            self.transform(image) if self.transform else image,
            self.target_transform(target) if self.target_transform else target,
        )

    @public_errors()
    def _save(self, folder: str | Path, postfix: str, write_csv: bool, cores: int | None) -> None:
        export_images(
            self._current(), [self.split], Path(folder), postfix, write_csv=write_csv, cores=cores or available_cores()
        )

    @public_errors()
    def _montage(self, length: int, replace: bool, folder: str | Path | None, seed: int) -> list[Image.Image]:
        return export_montage(
            self._current(), self.split, None if folder is None else Path(folder), length, replace=replace, seed=seed
        )


class _Split2D(_Split):
    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = Image.fromarray(self.imgs[index])
        return self._item(image.convert("RGB") if self.as_rgb else image, index)

    def save(
        self, folder: str | Path, postfix: str = "png", write_csv: bool = True, *, cores: int | None = None
    ) -> None:
        """Writes a picture an image, and this split's rows of the CSV, on all cores unless told otherwise."""
        self._save(folder, postfix, write_csv, cores)

    def montage(
        self, length: int = 20, replace: bool = False, save_folder: str | Path | None = None, *, seed: int = 0
    ) -> Image.Image:
        """A seeded draw of `length` by `length` images, saved as a JPG if a folder is given."""
        return self._montage(length, replace, save_folder, seed)[0]


class _Split3D(_Split):
    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._item(np.repeat(self.imgs[index][None] / 255, 3 if self.as_rgb else 1, axis=0), index)

    def save(
        self, folder: str | Path, postfix: str = "gif", write_csv: bool = True, *, cores: int | None = None
    ) -> None:
        """Writes a GIF a volume, and this split's rows of the CSV, on all cores unless told otherwise."""
        self._save(folder, postfix, write_csv, cores)

    def montage(
        self, length: int = 20, replace: bool = False, save_folder: str | Path | None = None, *, seed: int = 0
    ) -> list[Image.Image]:
        """A seeded draw of `length` by `length` volumes, a frame a slice, saved as a GIF if a folder is given."""
        return self._montage(length, replace, save_folder, seed)


class PathMNIST(_Split2D):
    flag = "pathmnist"


class ChestMNIST(_Split2D):
    flag = "chestmnist"


class DermaMNIST(_Split2D):
    flag = "dermamnist"


class OCTMNIST(_Split2D):
    flag = "octmnist"


class PneumoniaMNIST(_Split2D):
    flag = "pneumoniamnist"


class RetinaMNIST(_Split2D):
    flag = "retinamnist"


class BreastMNIST(_Split2D):
    flag = "breastmnist"


class BloodMNIST(_Split2D):
    flag = "bloodmnist"


class TissueMNIST(_Split2D):
    flag = "tissuemnist"


class OrganAMNIST(_Split2D):
    flag = "organamnist"


class OrganCMNIST(_Split2D):
    flag = "organcmnist"


class OrganSMNIST(_Split2D):
    flag = "organsmnist"


class OrganMNIST3D(_Split3D):
    flag = "organmnist3d"


class NoduleMNIST3D(_Split3D):
    flag = "nodulemnist3d"


class AdrenalMNIST3D(_Split3D):
    flag = "adrenalmnist3d"


class FractureMNIST3D(_Split3D):
    flag = "fracturemnist3d"


class VesselMNIST3D(_Split3D):
    flag = "vesselmnist3d"


class SynapseMNIST3D(_Split3D):
    flag = "synapsemnist3d"
