from itertools import permutations, product

import numpy as np
import pytest
from PIL import Image

from medassay.audits.pixels.duplicates import find_duplicates
from medassay.audits.pixels.signatures import signatures
from medassay.audits.pixels.sources import Item, from_arrays
from medassay.audits.pixels.turned_copies import profiles
from medassay.audits.pixels.turns import all_turns
from medassay.formats.npz import read_members
from studies import binary_tables, codes
from textures import textures

TURNS_BY_WORDS = {
    "flipped left to right": np.fliplr,
    "flipped top to bottom": np.flipud,
    "turned by 180°": lambda image: np.rot90(image, 2),
    "turned 90° clockwise": lambda image: np.array(Image.fromarray(image).rotate(-90, expand=True)),
    "turned 90° anticlockwise": lambda image: np.array(Image.fromarray(image).rotate(90, expand=True)),
    "flipped left to right and turned 90° clockwise": lambda image: np.rot90(np.fliplr(image), -1),
    "flipped left to right and turned 90° anticlockwise": lambda image: np.rot90(np.fliplr(image)),
}


def in_every_position(image):
    """The image as it lies comes first."""
    for order, steps in product(permutations(range(image.ndim)), product((1, -1), repeat=image.ndim)):
        yield image.transpose(order)[tuple(slice(None, None, step) for step in steps)]


@pytest.fixture
def audit(tmp_path):
    def audit(train, test, *, is_3d=False):
        np.savez(tmp_path / "a.npz", train=train, test=test)
        members = read_members(tmp_path / "a.npz")
        items = [Item(str(i), "", "", [(split, "")]) for split, member in members.items() for i in range(len(member))]
        pairs = find_duplicates(from_arrays(members, items, is_3d=is_3d, gap="")).pairs
        return {(pair.item - len(train), pair.other): (pair.exact, pair.turn and pair.turn.words) for pair in pairs}

    return audit


@pytest.mark.parametrize("words", TURNS_BY_WORDS)
@pytest.mark.parametrize("in_colour", [False, True])
def test_each_turn_of_an_oblong_image_is_found_and_named(audit, words, in_colour):
    train, test = textures(60, (45, 62)), textures(10, (45, 62), seed=1)
    if in_colour:
        train, test = (np.stack([images, images // 2, images // 3], axis=-1) for images in (train, test))
    test[0], test[1], test[2] = train[5], train[6] * 0.8 + 20, train[7]
    test[2, 0, 0] += 1  # too little to show in a signature
    test = np.stack([TURNS_BY_WORDS[words](image) for image in test])
    assert audit(train, test) == {(0, 5): (True, words), (1, 6): (False, words), (2, 7): (False, words)}


def test_all_47_turns_of_a_volume_are_found(audit):
    train = textures(47, (18, 18, 18))
    test = np.stack([list(in_every_position(volume))[1 + i] for i, volume in enumerate(train)])
    for copies, is_exact in ((test, True), (test // 2, False)):
        found = audit(train, copies, is_3d=True)
        assert {pair: exact for pair, (exact, _) in found.items()} == {(i, i): is_exact for i in range(47)}


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (lambda volume: volume[::-1], "stacked in reverse slice order"),
        (lambda volume: volume[::-1, :, ::-1], "flipped left to right, with its slices in reverse order"),
        (lambda volume: np.rot90(volume, axes=(1, 2)), "turned 90° anticlockwise"),
        (lambda volume: np.rot90(volume, axes=(0, 2)), "turned into another plane"),
        (np.transpose, "mirrored and turned into another plane"),
    ],
)
def test_a_volumes_turn_is_told_by_its_slices(audit, turn, words):
    train = textures(12, (10, 21, 30))
    assert audit(train, turn(train[3])[None], is_3d=True) == {(0, 3): (True, words)}


@pytest.mark.parametrize("shape", [(28, 28), (16, 16, 16)])
def test_profiles_never_rule_out_a_turn_that_matches(shape):
    images = textures(12, shape)
    rows = profiles(signatures(images[..., None]), np.arange(12))
    for image, likeness in zip(images, rows @ rows.T, strict=True):
        turned = np.stack(list(in_every_position(image))).reshape(-1, image.size)
        assert len(turned) == 1 + len(all_turns(len(shape)))
        best = np.corrcoef(turned, images.reshape(12, -1))[: len(turned), len(turned) :].max(axis=0)
        assert (likeness >= best - 1e-4).all()


def test_a_symmetric_copy_is_not_called_turned(audit):
    train, test = (images // 2 + images[..., ::-1] // 2 for images in (textures(60), textures(10, seed=1)))
    test[0], test[1] = train[0], train[1] + np.random.default_rng(0).integers(3, size=(48, 48))
    assert audit(train, test) == {(0, 0): (True, None), (1, 1): (False, None)}


def test_left_sides_are_no_flipped_copies_of_right_sides(audit):
    anatomy = textures(1, seed=9) * 0.93
    right, left = ((anatomy + 0.07 * textures(n, seed=n)).astype("uint8") for n in (300, 100))
    assert np.corrcoef(right[0].ravel(), left[0].ravel())[0, 1] > 0.99
    left[5] = right[9] + (np.random.default_rng(0).random((48, 48)) < 0.1)
    assert audit(right, left[..., ::-1]) == {(5, 9): (False, "flipped left to right")}


@pytest.mark.parametrize("seed", range(3))
def test_simple_shapes_that_lie_another_way_are_no_copies(audit, seed):
    width, height = np.random.default_rng(seed).normal(size=(2, 700, 1, 1))
    y, x = np.mgrid[-1:1:28j, -1:1:28j]
    shapes = 1 / (1 + np.exp(8 * (np.hypot((x - 0.2) / (0.6 + 0.05 * width), y / (0.3 + 0.03 * height)) - 1)))
    assert audit(shapes[200:], np.rot90(shapes[:200], axes=(1, 2))) == {}


def test_a_turned_copy_blocks_the_run_and_the_report_says_how_it_was_turned(study):
    cases, predictions = binary_tables(60)
    images = dict(zip(cases.case_id, textures(len(cases), (40, 56)), strict=True))
    train, test = (list(cases.case_id[cases.split == split]) for split in ("train", "test"))
    images[test[0]] = np.rot90(images[train[0]], -1)
    images[test[1]] = images[train[1]][:, ::-1] // 2
    (study.folder / "images").mkdir()
    for case, image in images.items():
        Image.fromarray(image).save(study.folder / "images" / f"{case}.png")
    study.write(cases, predictions, images="images").assess(with_report=True)
    gate = study.split_gate()
    assert codes(gate) == {"DUPLICATE_IMAGES": "Major", "NEAR_DUPLICATE_IMAGES": "Minor"}
    assert "The copy is turned 90° clockwise." in gate["claims"][0]["finding"]
    assert [pair["turn"] for pair in gate["duplicates"]] == ["turned 90° clockwise", "flipped left to right"]
    assert "Identical, but turned 90° clockwise" in study.report()
