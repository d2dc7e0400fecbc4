"""What `predict` is given to classify."""

from collections.abc import Iterator
from pathlib import Path

from leyden.errors import UserError, require
from leyden.io.text import STANDARD_STREAM, TextReader
from leyden.tasks.image import pictures

# These would be taken for lists of paths, and refused for their encoding.
_OTHER_PICTURES = (".jxl", ".jp2", ".svg", ".pdf", ".psd", ".dng", ".dcm")


def picture_paths(source: str, reader: TextReader) -> Iterator[Path]:
    """Yield a picture, a folder's pictures, or those that a text names one a line."""
    path = Path(source)
    if source != STANDARD_STREAM and (path.is_dir() or pictures.is_picture(path)):
        require(path.exists(), f"{path} does not exist; check the path.")
        yield from pictures.expanded(path)
        return
    if path.suffix.lower() in _OTHER_PICTURES:
        raise UserError(f"{path} is in a format that cannot be read. Save it as JPEG or PNG.")
    is_table = path.suffix.lower() in (".csv", ".tsv")
    for line in reader.lines(source):
        if line.strip():
            require(
                not is_table or Path(line).exists(),
                f"{path} is a table, and {line[:60]!r} is no picture's path. Give --input the "
                "pictures' folder, or a .txt file with a path on each line.",
            )
            is_table = False  # it is a column of paths, in which a later one may be missing
            yield from pictures.expanded(Path(line))
