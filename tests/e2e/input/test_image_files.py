"""Image files as they really come, against Pillow."""

import re
import struct
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from pictures import decode, difference, exif, photo, save
from PIL import Image, ImageOps

SUITES = ROOT.parent / "shared/data/image-formats"


def rgb(path):
    with Image.open(path) as picture:
        return picture.convert("RGB")


def write(name, data):
    Path(name).write_bytes(data)
    return Path(name)


def test_the_kind_of_file_comes_from_its_bytes():
    picture = photo(41, 27)
    translucent = picture.convert("RGBA")
    translucent.putalpha(photo(41, 27, 1).convert("L"))
    paths = [
        save(picture.convert("CMYK"), "cmyk.png", "JPEG"),
        save(picture.convert("L"), "grey.bmp", "JPEG"),
        save(picture, "progressive", "JPEG", progressive=True),
        save(picture.quantize(16), "palette.png"),
        save(translucent, "alpha.png"),
        save(picture, "png.jpg", "PNG"),
        *(save(picture.convert(m), f"{m}.jpg", "BMP") for m in ("1", "L", "P", "RGB", "RGBA")),
    ]
    # Adobe's marker says how the four channels are coded: the same data is also a YCCK file.
    inks = bytearray(paths[0].read_bytes())
    inks[inks.index(b"Adobe") + 11] = 2
    paths.append(write("ycck.jpg", inks))
    for path, result in zip(paths, decode(paths), strict=True):
        assert difference(result, rgb(path)).max() <= 1, path
    for path, result in zip(paths, decode(paths, channels=1), strict=True):
        assert difference(result, rgb(path).convert("L")).max() <= 1, path


def test_other_kinds_are_refused_by_name():
    picture = photo(9, 9)
    files = {
        "GIF": save(picture, "a.jpg", "GIF"),
        "TIFF": save(picture, "b.jpg", "TIFF"),
        "WebP": write("c.jpg", b"RIFF\x24\0\0\0WEBPVP8 "),
        "HEIC": write("d.jpg", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"),
        "AVIF": write("e.jpg", b"\0\0\0\x1cftypavif"),
        "HTML": write("f.jpg", b"\xef\xbb\xbf\r\n<!DOCTYPE html>"),
        "Git LFS": write("g.jpg", b"version https://git-lfs.github.com/spec/v1\n"),
        "empty": write("h.jpg", b""),
        "neither": write("i.jpg", b"\0"),
    }
    for (kind, path), result in zip(files.items(), decode([*files.values()]), strict=True):
        assert result.startswith(f"{path}: ") and kind in result


def test_a_jpeg_may_end_in_padding_but_not_in_lost_pixels():
    whole = save(photo(64, 48), "whole.jpg").read_bytes()
    padded = write("padded.jpg", whole[:-2] + bytes(300) + whole[-2:] + b"trailer")
    lost = write("lost.jpg", whole[:-2] + whole[-202:])
    good, bad = decode([padded, lost])
    assert difference(good, rgb("whole.jpg")).max() <= 1
    assert "lost.jpg: damaged" in bad


def test_a_hole_of_zeros_in_a_jpeg_is_not_padding():
    # Zeros are valid codes, and those of this file run out of pixels before they end.
    whole = save(photo(64, 48, grain=120), "whole.jpg", quality=100).read_bytes()
    (result,) = decode([write("hole.jpg", whole[:-1502] + bytes(1500) + whole[-2:])])
    assert "hole.jpg: damaged" in result and "extraneous bytes" in result


def test_a_jpeg_that_is_closed_between_scans_is_refused():
    whole = save(photo(24, 16), "whole.jpg", progressive=True).read_bytes()
    starts = [found.start() for found in re.finditer(b"\xff\xda", whole)]
    results = decode([write(f"{at}", whole[:at] + whole[-2:]) for at in starts[1:]])
    assert len(results) == 9 and all("before its last scan" in result for result in results)

    # A sequential file of one channel's scan, under a header that promises three.
    grey = save(photo(24, 16).convert("L"), "grey.jpg").read_bytes()
    at = grey.index(b"\xff\xc0")
    header = b"\xff\xc0\0\x11" + grey[at + 4 : at + 9] + b"\3\1\x11\0\2\x11\0\3\x11\0"
    (result,) = decode([write("one.jpg", grey[:at] + header + grey[at + 13 :])])
    assert "before its last scan" in result


def test_a_png_needs_nothing_after_its_pixels_checksums():
    whole = save(photo(24, 16), "whole.png").read_bytes()
    pixels, end = whole[:-12], whole[-12:]
    late = with_late_exif(write("late.png", whole), exif(6)[6:]).read_bytes()[len(pixels) :]
    tails = [b"", end[:5], end[:-4] + bytes(4), bytes(40), end + late]
    for result in decode([write(f"{i}", pixels + tail) for i, tail in enumerate(tails)]):
        assert difference(result, rgb("whole.png")).max() == 0
    # The last eight bytes are zlib's checksum and the chunk's.
    for at in range(len(pixels) - 8, len(pixels)):
        changed = pixels[:at] + bytes([pixels[at] ^ 1]) + pixels[at + 1 :]
        assert "damaged PNG" in decode([write("changed", changed)])[0]


def test_a_jpeg_of_endless_scans_is_refused():
    whole = save(photo(8, 8).convert("L"), "a.jpg", progressive=True).read_bytes()
    # Gives the first scan all of its bits, so that it may be repeated.
    start = whole.index(b"\xff\xda")
    scan = whole[start : start + 9] + b"\0" + whole[start + 10 : whole.index(b"\xff\xc4", start)]
    few, many = decode([write(f"{n}", whole[:start] + scan * n + whole[-2:]) for n in (500, 501)])
    assert "before its last scan" in few
    assert "limit of 500 scans" in many


def with_late_exif(path, block):
    data, chunk = path.read_bytes(), b"eXIf" + block
    framed = struct.pack(">I", len(block)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return write(path, data[:-12] + framed + data[-12:])


@pytest.mark.parametrize("channels", [1, 3])
def test_every_orientation_is_applied_or_only_reported(channels):
    picture, mode, paths = photo(70, 21), "L" if channels == 1 else "RGB", []
    for value in range(1, 9):
        paths += [
            save(picture, f"{value}-intel.jpg", exif=exif(value)),
            save(picture, f"{value}-motorola.jpg", exif=exif(value, ">")),
            save(picture, f"{value}.png", exif=exif(value)),
            with_late_exif(save(picture, f"{value}-late.png"), exif(value, ">")[6:]),
        ]
    results = zip(paths, decode(paths, channels), decode(paths, channels, upright=0), strict=True)
    for path, upright, stored in results:
        with Image.open(path) as file:
            turned = ImageOps.exif_transpose(file)
        assert upright["orientation"] == stored["orientation"] == int(path.name[0])
        assert tuple(upright["full_size"]) == turned.size
        assert difference(upright, turned.convert(mode)).max() <= 1, path
        assert difference(stored, rgb(path).convert(mode)).max() <= 1, path


def test_broken_exif_leaves_the_picture_as_stored():
    block = exif(6)
    blocks = [exif(0), exif(9), block[:10] + b"\xff" * 4 + block[14:]]
    blocks += [block[:size] for size in range(6, len(block) - 4)]
    paths = [save(photo(8, 4), f"{i}.jpg", exif=b) for i, b in enumerate(blocks)]
    assert all(r["orientation"] == 1 and r["shape"] == [4, 8, 3] for r in decode(paths))


def test_a_jpeg_is_halved_while_it_keeps_the_least_side():
    path = save(photo(203, 160), "a.jpg")
    for least, divisor in ((81, 1), (80, 2), (41, 2), (40, 4), (20, 8), (1, 8)):
        (result,) = decode([path], least_side=least)
        with Image.open(path) as file:
            file.draft("RGB", (203 // divisor, 160 // divisor))
            assert file.height == 160 // divisor
            assert difference(result, file).max() <= 1
        assert result["full_size"] == [203, 160]


PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3), dtype=np.uint8)


def bitmap(width, height, bits, data, compression=0, masks=(), header=40):
    """A negative height is top-down. A header of 12 bytes is OS/2's."""
    colours = PALETTE[: 1 << bits, ::-1] if bits <= 8 else PALETTE[:0]
    if header == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits) + colours.tobytes()
    else:
        info = struct.pack("<IiiHHI20x", header, width, height, 1, bits, compression)
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
        info += np.pad(colours, ((0, 0), (0, 1))).tobytes()
    return struct.pack("<2sI4xI", b"BM", 14 + len(info) + len(data), 14 + len(info)) + info + data


def packed(values, bits):
    """Rows of `bits` a pixel, each padded to four bytes."""
    if bits < 8:
        rows = np.unpackbits(values.astype(np.uint8)[..., None], axis=2)[..., 8 - bits :]
        rows = np.packbits(rows.reshape(len(values), -1), axis=1)
    else:
        rows = values.astype("<u4")[..., None].view(np.uint8)[..., : bits // 8]
        rows = rows.reshape(len(values), -1)
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes()


def plain_bitmaps():
    """Each file, with the pixels that it holds."""
    usual = {16: (0x7C00, 0x3E0, 0x1F), 24: (0xFF0000, 0xFF00, 0xFF), 32: (0xFF0000, 0xFF00, 0xFF)}
    kinds = [(bits, (), 40) for bits in (1, 2, 4, 8, 16, 24, 32)]
    kinds += [(4, (), 12), (24, (), 12), (8, (), 124), (16, (0xF800, 0x7E0, 0x1F), 40)]
    kinds += [(32, (0xFF000000, 0xFF0000, 0xFF00), 108), (32, (0x3FF00000, 0xFFC00, 0x3FF), 56)]
    for bits, masks, header in kinds:
        values = np.random.default_rng(bits).integers(0, 1 << bits, (5, 11))
        if bits <= 8:
            wanted = PALETTE[values]
        else:
            wanted = np.dstack([np.rint((values & m) / m * 255) for m in masks or usual[bits]])
        layout = 3 if masks else 0, masks, header
        yield bitmap(11, 5, bits, packed(values[::-1], bits), *layout), wanted
        if header != 12:
            yield bitmap(11, -5, bits, packed(values, bits), *layout), wanted


def run_length_bitmaps():
    """With runs, odd literals, a run past the edge, a move, and an early end."""
    codes = [2, 7, 0, 3, 1, 2, 3, 0, 3, 9, 0, 0, 0, 2, 4, 1, 1, 5, 0, 1]
    rows = [[7, 7, 1, 2, 3, 9], [0] * 6, [0, 0, 0, 0, 5, 0], [0] * 6]
    yield bitmap(6, 4, 8, bytes(codes), 1), PALETTE[np.array(rows[::-1])]
    codes = [3, 0x12, 0, 3, 0x34, 0x50, 0, 0, 0, 5, 0x67, 0x89, 0xA0, 0, 1, 0xB0]
    rows = [[1, 2, 1, 3, 4, 5], [6, 7, 8, 9, 10, 11]]
    yield bitmap(6, 2, 4, bytes(codes), 2), PALETTE[np.array(rows[::-1])]


def test_every_kind_of_bitmap_gives_its_stored_colours():
    cases = [*plain_bitmaps(), *run_length_bitmaps()]
    paths = [write(f"{i}.bmp", data) for i, (data, _) in enumerate(cases)]
    for path, result, (_, wanted) in zip(paths, decode(paths), cases, strict=True):
        assert difference(result, wanted).max() == 0, path
    # Pillow lacks some of the kinds, and truncates where 5 bits become 8.
    for index in (0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 19):
        assert np.abs(np.asarray(rgb(paths[index]), int) - cases[index][1]).max() <= 1, index


def test_a_cut_or_changed_bitmap_is_never_read_past_its_end():
    files = [bitmap(4, 3, 4, bytes(10)), bitmap(2, 2, 16, bytes(8), 3, (0xF800, 0x7E0, 0x1F))]
    files += [list(run_length_bitmaps())[1][0]]
    cut = [data[:size] for data in files for size in range(2, len(data))]
    results = decode([write(f"cut{i}", data) for i, data in enumerate(cut)])
    assert all("ends early" in result for result in results)
    changed = [d[:at] + b"\xff" + d[at + 1 :] for d in files for at in range(2, len(d))]
    results = decode([write(f"changed{i}", data) for i, data in enumerate(changed)])
    assert any("is over the limit" in result for result in results)


def suite_reference(path):
    """Pillow clips 16-bit grey to 8 bits where it should scale it."""
    with Image.open(path) as file:
        if file.mode.startswith("I"):
            return np.dstack([np.rint(np.asarray(file) / 257)] * 3)
        return file.convert("RGBA").convert("RGB")


@pytest.mark.real_data
@pytest.mark.skipif(not SUITES.is_dir(), reason=f"{SUITES} is absent")
def test_the_suites_match_pillow_or_are_refused():
    for name in ("pngsuite", "jpegsuite"):
        with tarfile.open(SUITES / f"{name}.tar.gz") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                write(member.name.replace("/", "-"), archive.extractfile(member).read())
    paths, refused = sorted(Path().iterdir()), []
    for path, result in zip(paths, decode(paths), strict=True):
        try:
            wanted = suite_reference(path)
        except OSError:
            assert result.startswith(f"{path}: damaged or unsupported JPEG")
            refused.append(path.name)
        else:
            # Pillow drops the low byte of 16, and builds of libjpeg differ in colour by 1.
            assert difference(result, wanted).max() <= 1, path
    assert len(paths) == 161 + 88
    assert len(refused) == 9 and all("x12_" in name or "_dnl" in name for name in refused)
