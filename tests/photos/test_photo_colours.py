"""A model sees a photo as a viewer shows it, and nothing made of another reading is reused."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw

from pragcli.core.files import file_fingerprint
from pragcli.photos.opening import BadPhoto, open_photo, photo_fingerprint
from pragcli.photos.rgb import as_rgb
from tests.conftest import TINY_ENCODER

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The same profile with its red and blue primaries exchanged, so that stored red is shown as blue.
SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def linear_grey_profile():
    """Return a profile by which stored values are proportional to light."""
    header = SRGB[4:16] + b"GRAY" + SRGB[20:128]
    tags = struct.pack(">I4sII", 1, b"kTRC", 144, 12) + b"curv" + bytes(8)
    return struct.pack(">I", 156) + header + tags


def noise(side=64):
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(side, side, 3), dtype="u1"))


def drawing(*colours):
    """Return a bar of each colour on a transparent ground."""
    picture = Image.new("RGBA", (64, 64))
    for number, colour in enumerate(colours):
        ImageDraw.Draw(picture).rectangle((8, 8 + 24 * number, 56, 20 + 24 * number), colour)
    return picture


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.tif", "RGB"), ("a.jpg", "RGB"), ("a.webp", "RGB"), ("a.png", "RGBA"), ("a.png", "P")],
)
def test_a_colour_profile_is_applied(tmp_path, name, mode):
    stored = Image.new("RGB", (16, 16), (204, 102, 51)).convert(mode)
    stored.save(tmp_path / name, icc_profile=SWAPPED)
    assert open_photo(tmp_path / name).getpixel((8, 8)) == pytest.approx((51, 102, 204), abs=3)
    assert photo_fingerprint(tmp_path / name) != file_fingerprint(tmp_path / name)


@pytest.mark.parametrize("stored", [np.uint8(55), np.uint16(55 * 257)])
def test_a_grey_profile_is_applied(tmp_path, stored):
    photo = Image.fromarray(np.full((4, 4), stored))
    photo.save(tmp_path / "a.png", icc_profile=linear_grey_profile())
    shown = 255 * (1.055 * (55 / 255) ** (1 / 2.4) - 0.055)  # sRGB's curve
    assert open_photo(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx([shown] * 3, abs=1)


def test_a_saved_copy_is_not_converted_twice(tmp_path):
    (photo := noise()).info["icc_profile"] = SWAPPED
    as_rgb(photo).save(tmp_path / "copy.png")
    assert open_photo(tmp_path / "copy.png").tobytes() == as_rgb(photo).tobytes()


@pytest.mark.parametrize(
    "profile", [None, SRGB, SWAPPED[:200], linear_grey_profile()], ids=range(4)
)
def test_other_photos_keep_their_pixels_and_their_caches(tmp_path, profile):
    noise().save(path := tmp_path / "a.png", icc_profile=profile)
    assert open_photo(path).tobytes() == noise().tobytes()
    assert photo_fingerprint(path) == file_fingerprint(path)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(
    ("colours", "ground"),
    [(["black"], 255), (["white"], 0), (["#f8f8f8", "red"], 0), (["white", "black"], 128)],
)
def test_a_drawing_gets_a_ground_on_which_it_shows(tmp_path, mode, colours, ground):
    drawing(*colours).convert(mode).save(path := tmp_path / "a.png")
    assert open_photo(path).getpixel((0, 0)) == (ground,) * 3
    assert (photo_fingerprint(path) == file_fingerprint(path)) == (ground == 255)


def test_an_outlined_white_shape_stays_on_white():
    ImageDraw.Draw(shape := drawing()).ellipse((8, 8, 56, 56), "white", "black", 2)
    assert as_rgb(shape).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_a_scan_whose_zero_is_white_is_no_negative(tmp_path, dtype, top):
    Image.fromarray(np.array([[0, top]], dtype)).save(content := io.BytesIO(), "TIFF")
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    (tmp_path / "a.tif").write_bytes(content.getvalue().replace(black_is_zero, white_is_zero))
    assert np.asarray(open_photo(tmp_path / "a.tif"))[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    noise(32).save(path := tmp_path / "a.jpg", **options)
    content, whole = path.read_bytes(), open_photo(path).tobytes()
    for cut in (1, 2):
        path.write_bytes(content[:-cut])
        assert open_photo(path).tobytes() == whole
    for end in range(content.rindex(b"\xff\xda") + 14, len(content) - 4):
        path.write_bytes(content[:end])
        with pytest.raises(BadPhoto, match=r"a\.jpg can't be read"):
            open_photo(path)


def test_a_runs_features_of_an_uncorrected_photo_are_not_reused(pragcap, tmp_path, monkeypatch):
    (folder := tmp_path / "photos").mkdir()
    noise().save(folder / "a.png", icc_profile=SWAPPED)
    noise().save(folder / "b.png")
    with monkeypatch.context() as released:
        released.setattr("pragcli.datasets.photo_features.photo_fingerprint", file_fingerprint)
        pragcap("prep-images", folder, *TINY_ENCODER)
    pragcap("status")
    assert "--force" in pragcap.error("prep-images", folder, *TINY_ENCODER)
