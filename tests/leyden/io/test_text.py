import bz2
import codecs
import gzip
import io
import lzma
import os
import sys
import threading
import zipfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden import UserError
from leyden.io import text
from leyden.io.text import TextReader

LINES = ["Un été", "", "日本語 😀", "last"]
CLEAN = "\n".join(LINES) + "\n"

# With a time stamp, parallel workers would give a test different names.
compress = partial(gzip.compress, mtime=0)


COMPRESSORS = {"gz": compress, "GZ": compress, "bz2": bz2.compress, "xz": lzma.compress}


def read(data, name="f.txt", **options):
    Path(name).write_bytes(data)
    return list(TextReader(**options).lines(name))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r")[:-1].encode(),
        CLEAN[:-1].encode(),
        CLEAN[:8].encode("utf-8-sig") + CLEAN[8:].encode(),
        CLEAN[:7].encode("utf-8-sig") + CLEAN[7:].encode("utf-8-sig"),
    ],
)
def test_ordinary_files_read_as_clean_ones(data):
    assert read(data) == LINES


@pytest.mark.parametrize("inside", ["\u2028", "\u2029", "\x85", "\f", "\v", "\r", "\x1c"])
def test_other_line_breaks_stay_inside_their_line(inside):
    assert read(f"a{inside}b\nc\n".encode()) == [f"a{inside}b", "c"]


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff")), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
    st.integers(1, 9),
)
def test_any_lines_survive_any_storage_and_block_size(lines, end, encoding, packed, block):
    data = "".join(line + end for line in lines).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        assert (read(compress(data), "f.gz") if packed else read(data)) == lines


@given(st.binary(max_size=40), st.sampled_from([b"", b"\x1f\x8b", b"\xff\xfe", b"\xef\xbb\xbf"]))
def test_any_bytes_give_text_or_a_message(data, head):
    try:
        "".join(read(head + data)).encode()
    except UserError as error:
        assert "f.txt" in str(error)


def test_bytes_that_are_not_utf8_name_their_line_and_an_option_mends_them():
    data = b"fine\n" * 30_000 + "café\n".encode("cp1252")
    with pytest.raises(UserError, match=r"f.txt, line 30001: .*--data.encoding"):
        read(data)
    assert read(data, encoding="cp1252")[-1] == "café"


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "cp437", "mac_roman", "utf-16-le"])
def test_an_encoding_means_pythons_codec_and_only_a_mark_outranks_it(encoding):
    data = "café€!\u00e9a".encode() + b"bc"
    assert read(data, encoding=encoding) == [data.decode(encoding)]
    assert read(CLEAN.encode("utf-8-sig"), encoding=encoding) == LINES


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_the_suffix_names_the_compression(suffix):
    pack, name = COMPRESSORS[suffix], f"f.txt.{suffix}"
    data = CLEAN.replace("\n", "\r\n").encode("utf-16")
    assert read(pack(data[:7]) + pack(data[7:]), name) == LINES
    for damaged in (pack(data)[:-5], data):
        with pytest.raises(UserError, match=f"{name} is a truncated or damaged.*off its name"):
            read(damaged, name)
    with pytest.raises(UserError, match=r"f.txt, line 1: .*If it is compressed"):
        read(pack(data))


def test_an_archive_is_refused_and_not_read_in_part():
    with zipfile.ZipFile("f.zip", "w") as archive:
        archive.writestr("a", "a")
        archive.writestr("b", "b")
    with pytest.raises(UserError, match=r"f.zip is an archive"):
        list(TextReader().lines("f.zip"))


def test_utf32_is_refused_by_name():
    with pytest.raises(UserError, match=r"line 1: .*UTF-32.*Save it as UTF-8"):
        read(CLEAN.encode("utf-32"))


@pytest.mark.parametrize("name", ["a*.txt", "a[b].txt", "zip::a.txt", "memory://a.txt", "~"])
def test_a_name_is_never_a_pattern_or_a_url(name):
    Path("ab.txt").write_text("other")
    Path(name).parent.mkdir(exist_ok=True)
    assert read(CLEAN.encode(), name) == LINES


def test_standard_input_is_read_as_it_arrives(monkeypatch):
    out, into = os.pipe()
    with io.TextIOWrapper(os.fdopen(out, "rb")) as stdin, os.fdopen(into, "wb", 0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = TextReader().lines("-")
        for line in LINES:
            writer.write(f"{line}\n".encode())
            assert next(lines) == line


def test_a_named_pipe_may_be_compressed():
    os.mkfifo("f.gz")
    threading.Thread(target=Path("f.gz").write_bytes, args=[compress(CLEAN.encode())]).start()
    assert list(TextReader().lines("f.gz")) == LINES


def test_utf16_without_a_mark_is_refused_until_it_is_named():
    with pytest.raises(UserError, match=r"line 1: .*utf-16-le"):
        read("ab\n".encode("utf-16-le"))
    assert read("ab\n".encode("utf-16-le"), encoding="utf-16") == ["ab"]


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(UserError, match=name):
        TextReader(encoding=name)


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (b"", "is empty"),
        (codecs.BOM_UTF8, "is empty"),
        ("ok\né".encode()[:-1], "line 2"),
    ],
)
def test_damaged_files_are_named(data, fault):
    with pytest.raises(UserError, match=f"f.txt.*{fault}"):
        read(data)


def test_missing_files_and_folders_are_named():
    Path("folder").mkdir()
    for name, fault in (("folder", "is a folder"), ("gone", "does not exist")):
        with pytest.raises(UserError, match=f"{name} {fault}"):
            list(TextReader().lines(name))


def test_a_line_past_the_limit_names_the_option():
    assert read(b"x" * 10 + b"\r\n", max_line_length=10) == ["x" * 10]
    for data in (b"ok\n" + b"x" * 11 + b"\n", b"ok\n" + b"x" * 500_000):
        with pytest.raises(UserError, match=r"line 2: .* 10 characters.*--data.max_line_length"):
            read(data, max_line_length=10)


def test_a_large_file_with_cr_ends_is_not_one_long_line():
    assert read(b"abc\r" * 50_000, max_line_length=100) == ["abc"] * 50_000


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_bomb_is_refused_until_the_limit_is_raised(suffix, monkeypatch):
    monkeypatch.setattr(text, "_ALWAYS_EXPANDED", 1000)
    bomb = COMPRESSORS[suffix]((b"a" * 999 + b"\n") * 2000)
    with pytest.raises(UserError, match=r"200 times.*--data.max_expansion"):
        read(bomb, f"f.{suffix}")
    assert len(read(bomb, f"f.{suffix}", max_expansion=10**6)) == 2000
