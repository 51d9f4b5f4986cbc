"""Lists the headers that users' tables give to photos and to captions. Earlier ones win."""

import re

from pragcli.tables.columns import Texts

# Pillow's formats of still pictures, and HEIF.
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".avifs"}
    | {".heic", ".heif", ".hif", ".bmp", ".dib", ".gif", ".tif", ".tiff", ".psd", ".qoi"}
    | {".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm"}
    | {".tga", ".pcx", ".dcx", ".dds", ".blp", ".sgi", ".ras", ".pcd", ".pxr", ".msp", ".fits"}
    | {".ico", ".icns", ".cur", ".xbm", ".xpm"}
)
# Flickr's caption files put the caption's number after the photo's name.
PHOTO_NAME = re.compile(
    rf"(.+\.(?:{'|'.join(suffix[1:] for suffix in sorted(PHOTO_SUFFIXES))})(?:\.\d)?)(?:#\d+)?",
    re.IGNORECASE,
)

_FILES = ("image", "file", "file_name", "photo", "path", "image_path")
_MORE_FILES = (
    *("image_name", "image_file", "image_filename", "file_path", "img", "img_name", "img_path"),
    *("picture", "photo_name", "source_file"),
)
FILE_HEADERS = (*_FILES, *_MORE_FILES)
IMAGE_HEADERS = (*_FILES, *_MORE_FILES, "image_id", "id", "img_id", "photo_id", "key", "name")
CAPTION_HEADERS = Texts(
    (
        *("caption", "captions", "text", "description", "alt_text", "alt", "comment", "sentence"),
        *("sentences", "descriptions", "texts", "caption_text", "image_caption", "raw", "prompt"),
    )
)
