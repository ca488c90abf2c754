"""The loader's pixels against the Pillow calls that torchvision's transforms make."""

import json
from collections import Counter

import numpy as np
import pytest
from harness import ROOT
from pictures import difference, exif, load, photo, save
from PIL import Image, ImageEnhance, ImageOps

TORCHVISION = json.loads((ROOT / "tests/data/golden/torchvision.json").read_text())
ENHANCERS = [ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color]


def opened(result, mode="RGB"):
    with Image.open(result["path"]) as file:
        return ImageOps.exif_transpose(file).convert(mode)


def make_set(*pictures, kind="png", **options):
    for index, picture in enumerate(pictures):
        save(picture, f"set/class{index % 2}/{index}.{kind}", **options)


def finish(picture, result, pad=0):
    """The steps after fitting."""
    for kind, factor in result["jitter"]:
        picture = ENHANCERS[kind](picture).enhance(factor)
    picture = ImageOps.mirror(picture) if result["flip"] else picture
    picture = ImageOps.flip(picture) if result["flip_vertical"] else picture
    left, top = (pad + offset for offset in result["pad"])
    return ImageOps.expand(picture, pad).crop(
        (left, top, left + picture.width, top + picture.height)
    )


# Pillow rounds between its two passes and we do not, which allows 1 wherever there is a resize.
@pytest.mark.parametrize("case", TORCHVISION["centre_crops"], ids=lambda case: str(case["resize"]))
def test_resize_and_centre_crop_match_torchvision(case):
    with Image.open(ROOT / "tests/data/golden/source.png") as source:
        make_set(source, source.transpose(Image.TRANSPOSE))
    height, width = case["size"]
    results = load("set", height, width, resize=case["resize"])
    mirrored = load("set", height, width, resize=case["resize"], flip=1)
    for result, other, pixels in zip(results, mirrored, case["pixels"], strict=True):
        wanted = np.frombuffer(bytes.fromhex(pixels), np.uint8).reshape(height, width, 3)
        assert difference(result, wanted).max() <= 1
        assert difference(other, result["pixels"][:, ::-1]).max() == 0


@pytest.mark.parametrize(("kind", "mode"), [("png", "RGB"), ("jpg", "RGB"), ("jpg", "L")])
def test_resized_crops_match_pillow(kind, mode):
    sizes = [(120, 90), (67, 131), (20, 17), (300, 9), (1, 1)]
    make_set(*(photo(*size, grain=60).convert(mode) for size in sizes), kind=kind)
    options = {"crop_area_min": 0.08, "flip": 0.5, "flip_vertical": 0.5, "grey": int(mode == "L")}
    for result in load("set", 24, 31, epochs=12, **options):
        left, top, width, height = result["crop"]
        part = opened(result, mode).crop((left, top, left + width, top + height))
        wanted = finish(part.resize((31, 24), Image.BILINEAR), result)
        assert difference(result, wanted).max() <= 1


@pytest.mark.parametrize("case", TORCHVISION["resized_crops"], ids=lambda case: str(case["size"]))
def test_resized_crops_are_drawn_as_torchvision_draws_them(case):
    make_set(*[Image.new("L", case["size"])] * 2, kind="bmp")
    crops = np.array([r["crop"] for r in load("set", 2, 2, epochs=1000, crop_area_min=0.08)])
    for values, cuts, shares in zip(crops.T, case["cuts"], case["shares"], strict=True):
        # A share of 2,000 draws has a standard deviation of at most 0.011.
        np.testing.assert_allclose([(values <= cut).mean() for cut in cuts], shares, atol=0.04)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_jitter_flips_and_padding_match_pillow_exactly(mode):
    make_set(*(photo(13, 10, seed, grain=60).convert(mode) for seed in (0, 1)))
    jitter = {"brightness": 0.4, "contrast": 0.7, "saturation": 1}
    options = {"flip": 0.5, "flip_vertical": 0.25, "pad": 3, "grey": int(mode == "L")}
    results = load("set", 10, 13, epochs=150, **jitter, **options)
    for result in results:
        assert difference(result, finish(opened(result, mode), result, pad=3)).max() == 0

    orders = Counter(tuple(kind for kind, _ in result["jitter"]) for result in results)
    assert len(orders) == 6 and min(orders.values()) > 25
    for kind, amount in enumerate(jitter.values()):
        changes = [(dict(result["jitter"])[kind] - 1) / amount for result in results]
        assert -1 <= min(changes) < -0.9 and 0.9 < max(changes) <= 1
    assert {result["pad"][0] for result in results} == set(range(-3, 4))
    assert len({tuple(result["pad"]) for result in results}) > 45
    assert np.mean([result["flip_vertical"] for result in results]) == pytest.approx(0.25, abs=0.1)


def test_padding_wider_than_the_image_can_leave_it_black():
    make_set(photo(4, 3), photo(4, 3, 1))
    results = load("set", 3, 4, epochs=40, pad=6)
    assert all(difference(r, finish(opened(r), r, pad=6)).max() == 0 for r in results)
    assert {bool(result["pixels"].any()) for result in results} == {False, True}


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_shrunk_jpeg_stays_in_place(orientation):
    """Its sides are no multiples of 8. Ignoring that would give a mean error of over 1.5."""
    pictures = photo(401, 305), photo(305, 401, 1)
    make_set(*pictures, kind="jpg", quality=95, subsampling=0, exif=exif(orientation))
    for result in load("set", 24, 24):
        assert sorted(result["decoded"]) == [39, 51]
        wanted = opened(result).resize((24, 24), Image.BILINEAR)
        assert difference(result, wanted).mean() < 0.7


def test_how_far_a_jpeg_shrinks_depends_on_the_config_and_never_on_the_crop():
    make_set(photo(320, 240), photo(320, 240, 1), kind="jpg")

    def widths(height, width, **options):
        return {result["decoded"][0] for result in load("set", height, width, 5, **options)}

    assert (widths(20, 26), widths(21, 26), widths(20, 27)) == ({40}, {80}, {80})
    assert (widths(16, 16, resize=40), widths(16, 16, resize=41)) == ({80}, {160})
    assert (widths(30, 8, crop_area_min=0.25), widths(31, 8, crop_area_min=0.25)) == ({80}, {160})
