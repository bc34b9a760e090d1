"""MedMNIST's evaluator and export, with its names and signatures, and without PyTorch.

The names in `__all__` are public; the submodules are not. MedMNIST is by Yang et al. (2023) and the authors of each
source data set.
"""

from medassay.medmnist.datasets import (
    OCTMNIST,
    AdrenalMNIST3D,
    BloodMNIST,
    BreastMNIST,
    ChestMNIST,
    DermaMNIST,
    FractureMNIST3D,
    NoduleMNIST3D,
    OrganAMNIST,
    OrganCMNIST,
    OrganMNIST3D,
    OrganSMNIST,
    PathMNIST,
    PneumoniaMNIST,
    RetinaMNIST,
    SynapseMNIST3D,
    TissueMNIST,
    VesselMNIST3D,
)
from medassay.medmnist.evaluator import Evaluator
from medassay.medmnist.public import MedMNISTError
from medassay.medmnist.registry import INFO
from medassay.medmnist.scoring import Metrics, getACC, getAUC

__all__ = [
    "INFO",
    "OCTMNIST",
    "AdrenalMNIST3D",
    "BloodMNIST",
    "BreastMNIST",
    "ChestMNIST",
    "DermaMNIST",
    "Evaluator",
    "FractureMNIST3D",
    "MedMNISTError",
    "Metrics",
    "NoduleMNIST3D",
    "OrganAMNIST",
    "OrganCMNIST",
    "OrganMNIST3D",
    "OrganSMNIST",
    "PathMNIST",
    "PneumoniaMNIST",
    "RetinaMNIST",
    "SynapseMNIST3D",
    "TissueMNIST",
    "VesselMNIST3D",
    "getACC",
    "getAUC",
]
