"""The named translation data sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from leyden.datamodules.download import Download, fetch
from leyden.datamodules.folders import data_folder
from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.samples import english_french
from leyden.errors import require
from leyden.io.text import TextReader

Dataset = Literal["sample", "multi30k", "sample-unpaired", "multi30k-unpaired"]

_LANGS = {"sample": ("en", "fr"), "multi30k": ("de", "en", "fr")}
# An unpaired set keeps this many training pairs, and deals the rest out as monolingual text.
_PAIRS_KEPT = {"sample-unpaired": 800, "multi30k-unpaired": 0}
_TRAINING_PAIRS = {"sample-unpaired": english_french.SIZES["train"], "multi30k-unpaired": 29_000}
# Elliott, Frank, Sima'an and Specia 2016; Elliott et al. 2017. For non-commercial research.
MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_SHA256 = {
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.fr.gz": "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
}


def dataset_text(
    dataset: Dataset, split: str, lang: str, langs: Sequence[str], reader: TextReader
) -> TextFile | None:
    """Return the lines of a split, which may be `mono`, if the data set has it."""
    kept = _PAIRS_KEPT.get(dataset)
    if split == "mono" and kept is not None:
        # Each language gets its own equal run of lines, English the first.
        turn = sorted(langs, key=lambda each: (each != "en", each)).index(lang)
        share = (_TRAINING_PAIRS[dataset] - kept) // len(langs)
        first = kept + turn * share
        return TextFile(dataset_file(dataset, "train", lang), reader, first, first + share)
    if split == "mono" or (split == "train" and kept == 0):
        return None
    file = TextFile(dataset_file(dataset, split, lang), reader)
    return file.head(kept) if split == "train" else file


def needs_download(dataset: Dataset | None, langs: Sequence[str]) -> bool:
    """Whether reading a data set's training text would first fetch it."""
    paths = (data_folder() / "multi30k" / f"train.{lang}.gz" for lang in langs)
    return str(dataset).startswith("multi30k") and not all(path.exists() for path in paths)


def dataset_file(dataset: Dataset, split: str, lang: str) -> Path:
    """Return one split of one language, generating or downloading it if need be."""
    langs = _LANGS[dataset.removesuffix("-unpaired")]
    require(
        lang in langs,
        f"--data.langs: the {dataset} data has {', '.join(langs)}, not {lang}. "
        "Name a folder of your own with --data.root.",
    )
    if dataset.startswith("sample"):
        return english_french.folder() / f"{split}.{lang}"
    name = f"{'test_2016_flickr' if split == 'test' else split}.{lang}.gz"
    return fetch(Download(f"multi30k/{name}", f"{MULTI30K_URL}/{name}", MULTI30K_SHA256[name]))
