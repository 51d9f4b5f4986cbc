"""Lists the headers that users' tables give to photos and to captions. Earlier ones win."""

import re

from pragcli.data.columns import Texts

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".bmp", ".gif", ".tif", ".tiff"}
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
