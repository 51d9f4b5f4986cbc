"""Text is read in its own encoding or refused, and never in another."""

from pathlib import Path

import pytest

from pragcli.captioning.caption_files import read_results
from pragcli.core.encodings import decoded
from pragcli.core.errors import UserError
from pragcli.tables.editing import EditableTable

ENGLISH = [
    "a woman in the kitchen is standing at the window with her children",
    "two dogs are running through the grass in the morning",
]


def table(*captions):
    return "image;caption\r\n" + "".join(f"{n}.jpg;{c}\r\n" for n, c in enumerate(captions))


@pytest.mark.parametrize(
    ("encoding", "captions"),
    [
        ("cp1252", ["a café at night"]),
        ("cp1252", ["a café in Zürich", "a sign that says “Open”", *ENGLISH]),
        ("cp1252", ["Une fenêtre ouverte à côté de la rivière", "Un garçon mange de la crème"]),
        ("cp1250", ["Żółty kubek na drewnianym stole", "Mężczyzna prowadzi łódź przez jezioro"]),
        ("cp1251", ["Жёлтая кружка на деревянном столе", "Собака бежит по пляжу"]),
        ("cp932", ["木のテーブルの上に黄色いカップがある", "犬が浜辺を走っている"]),
        *((name, ["Żółty", "café"]) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
    ],
)
def test_text_is_read_where_its_encoding_can_be_told(encoding, captions):
    content = table(*captions).encode(encoding)
    assert decoded(Path("a.csv"), content) == (table(*captions), encoding)


@pytest.mark.parametrize("english", [0, 1, 3000])
@pytest.mark.parametrize(("word", "encoding"), [("Żółty", "cp1250"), ("Rīga", "cp1257")])
def test_one_foreign_word_needs_its_encoding_named(tmp_path, monkeypatch, word, encoding, english):
    (path := tmp_path / "a.csv").write_bytes(table(*ENGLISH * english, word).encode(encoding))
    with pytest.raises(UserError, match=r"a\.csv.*can't be told.*PRAGCAP_ENCODING"):
        read_results(path)
    monkeypatch.setenv("PRAGCAP_ENCODING", encoding)
    assert list(read_results(path).values())[-1].caption == word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_named_encoding_leaves_unicode_alone(monkeypatch, encoding):
    monkeypatch.setenv("PRAGCAP_ENCODING", "cp1250")
    assert decoded(Path("a.csv"), table("Żółty").encode(encoding))[0] == table("Żółty")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "doesn't look like text"),
        ((table("a café crème") + "1.jpg;a café").encode()[:-1], "line 3 is not text in utf-8"),
        (table(*["a café"] * 9).encode() + b"9.jpg;it\x92s red", "can't be told"),
    ],
)
def test_damaged_text_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        decoded(Path("a.csv"), content)


def test_an_edited_table_always_reads_back(tmp_path):
    polish = ["Żółty kubek na drewnianym stole", "Mężczyzna prowadzi łódź przez jezioro"]
    columns, path = {"image": ("image",), "caption": ("caption",)}, tmp_path / "a.csv"
    edited = EditableTable.parse(path, table(*polish).encode("cp1250"), columns)
    for caption in ENGLISH * 50:
        edited.set(edited.append(), "caption", caption)
    assert polish[0] in decoded(path, edited.content())[0]
