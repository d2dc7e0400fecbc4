"""A review of the data, as tables for the run folder and as exhibits for the report."""

from dataclasses import dataclass

from PIL import Image

from leyden.exhibits import Exhibit, Gallery, Table
from leyden.models.image.analysis import Rows
from leyden.models.image.evaluation import thumbnail
from leyden.models.image.exhibits import captioned, short_name
from leyden.models.image.review import Review
from leyden.tasks.image.picture_sets import PictureSet

_PICTURED, _LISTED = 12, 100


@dataclass(frozen=True)
class ReviewDisplay:
    """Gives the numbers in a `Review` their names and pictures."""

    review: Review
    train: PictureSet
    val: PictureSet
    classes: list[str]

    def tables(self) -> dict[str, Rows]:
        """Return each file's header and rows."""
        pair = ["picture", "split", "label"]
        twins: Rows = [
            [*self._about(one), *self._about(other), round(similarity, 4)]
            for one, other, similarity in self.review.duplicates
        ]
        return {
            "suspects.csv": [[*pair, "probability", "suggestion"], *self._suspects()],
            "duplicates.csv": [[*pair, *(f"other_{x}" for x in pair), "similarity"], *twins],
        }

    def exhibits(self) -> list[Exhibit]:
        found: list[Exhibit] = []
        if rows := self._suspects(_LISTED):
            pictures = [
                captioned(self._picture(number), [f"{x[2]}; perhaps {x[4]}", short_name(str(x[0]))])
                for (number, *_), x in zip(self.review.suspects[:_PICTURED], rows, strict=False)
            ]
            columns = ["picture", "split", "label", "probability", "suggestion"]
            listed = [[short_name(str(name)), *rest] for name, *rest in rows]
            found += [Gallery("Suspect labels", pictures)]
            found += [Table("Suspect labels, as in suspects.csv", columns, listed)]
        if pairs := self.review.duplicates[:_PICTURED]:
            twins = [
                captioned(self._both(one, other), [self._line(one), self._line(other)])
                for one, other, _ in pairs
            ]
            found.append(Gallery("Near-duplicates", twins))
        return found

    def _suspects(self, most: int | None = None) -> Rows:
        rows: Rows = []
        for number, doubted, probability, best in self.review.suspects[:most]:
            pictures, row = self._place(number)
            suggestion = self.classes[best]
            if pictures.labels.ndim == 2:
                change = "without" if pictures.labels[row, doubted] else "with"
                suggestion = f"{change} {self.classes[doubted]}"
            rows.append([*self._about(number), round(probability, 6), suggestion])
        return rows

    def _place(self, number: int) -> tuple[PictureSet, int]:
        count = len(self.train.names)
        return (self.train, number) if number < count else (self.val, number - count)

    def _about(self, number: int) -> tuple[str, str, str]:
        """Return a picture's name, split and labels."""
        pictures, row = self._place(number)
        own = pictures.labels[row]
        labels = own.nonzero()[:, 0].tolist() if own.ndim else [int(own)]
        split = "train" if pictures is self.train else "val"
        return pictures.names[row], split, ";".join(self.classes[x] for x in labels)

    def _line(self, number: int) -> str:
        name, split, _ = self._about(number)
        return f"{short_name(name)} ({split})"

    def _picture(self, number: int) -> Image.Image:
        pictures, row = self._place(number)
        return thumbnail(pictures.pixels([row])[0])

    def _both(self, one: int, other: int) -> Image.Image:
        left, right = self._picture(one), self._picture(other)
        both = Image.new("RGB", (2 * left.width + 2, left.height), "white")
        both.paste(left)
        both.paste(right, (left.width + 2, 0))
        return both
