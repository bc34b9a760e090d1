"""The words that say what a file is, and not whose.

Such a word is a role: the `seg` of `case_7_seg.nii.gz` or of `case_7/seg.nii.gz`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from medassay.formats.folders import image_stem

FOLDERS_OF_STRUCTURES = ("segmentations", "structures", "organs")
_MASK_ROLES = r"seg(?:mentation)?s?|trans|pred(?:iction|icted)?s?|masks?|labels?|gt|ref(?:erence)?|out(?:put)?|rois?"
_GENERATED_ROLES = r"(?:fake|real)(?:_b)?|synth(?:etic)?|gen(?:erated)?|recon|denoised|restored"
_ROLES = f"{_MASK_ROLES}|{_GENERATED_ROLES}"
_ROLE_ALONE = re.compile(_ROLES, re.IGNORECASE)
_ROLE_ENDING = re.compile(rf"(?<=.)[-_. ](?:{_ROLES})$", re.IGNORECASE)
# nnU-Net's first channel is _0000.
_ROLE_OR_CHANNEL_ENDING = re.compile(rf"(?<=.)[-_. ](?:{_ROLES}|0000)$", re.IGNORECASE)
ANATOMY = re.compile(
    r"(?<![a-z])(adrenal|aorta|artery|atrium|bladder|body|bone|bowel|brain(stem)?|breast|bronchus|chiasm|cochlea|colon"
    r"|cord|ctv|cyst|duodenum|edema|o?esophagus|eye|femur|gallbladder|gtv|heart|hip|humerus|kidney|larynx|lens|lesion"
    r"|liver|lung|mandible|muscle|myocardium|necrosis|nerve|pancreas|parotid|prostate|ptv|rectum|rib|sacrum|skull|spleen"
    r"|stomach|thyroid|trachea|tumou?r|vein|ventricle|vertebrae?|vessels?)s?(?![a-z])"
)
_SCAN = re.compile(r"ct|mri?|pet|suv|image|imaging|img|scan|volume|t1(?:c|ce|n|w)?|t2[fw]?|flair", re.IGNORECASE)


def is_scan(name: str) -> bool:
    """Returns whether a file is named as a case's scan usually is, such as `ct` or `flair`."""
    return _SCAN.fullmatch(name) is not None


def names_an_organ(name: str) -> bool:
    """Returns whether a name is that of an organ or a lesion. With a number, as in `liver_7`, it may be a case's."""
    return ANATOMY.search(name.casefold()) is not None and not any(map(str.isdigit, name))


def is_role(name: str) -> bool:
    return _ROLE_ALONE.fullmatch(name) is not None


def ends_with_role(name: str) -> bool:
    return _ROLE_ENDING.search(name) is not None


def has_role(name: str) -> bool:
    return is_role(name) or ends_with_role(name)


def names_a_mask_folder(name: str) -> bool:
    """Returns whether a folder's name says only that it holds masks, as `labels` does. Such a folder is no case's."""
    return is_role(name) or name.casefold() in FOLDERS_OF_STRUCTURES


def is_in_mask_folder(file: Path, folder: Path) -> bool:
    """Returns whether a folder between a file and its case's `folder` says that it holds masks."""
    between = file.relative_to(folder).parts[:-1]
    return any(names_a_mask_folder(name) or ends_with_role(name) for name in between)


def without_role(name: str) -> str:
    """Returns a name without the role that ends it, if one does."""
    return _ROLE_ENDING.sub("", name)


def structure_named_by(file: Path, case_name: str) -> str:
    """Returns `liver` for `liver.nii.gz`, `liver_mask.nii.gz` and `CASE_liver.nii.gz`."""
    return without_role(re.sub(rf"^{re.escape(case_name)}[-_. ]+(?=.)", "", image_stem(file), flags=re.IGNORECASE))


def with_fewer_endings(name: str) -> Iterator[str]:
    """Yields `case_7_0000_seg`, then `case_7_0000`, and then `case_7`."""
    yield name
    while _ROLE_OR_CHANNEL_ENDING.search(name):
        name = _ROLE_OR_CHANNEL_ENDING.sub("", name)
        yield name
