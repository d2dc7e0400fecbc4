"""Made-up languages in which each word has successors of its own, so contexts tell words apart."""

from pathlib import Path
from random import Random

LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x430, 0x430 + 26)))
CIPHER = str.maketrans(LATIN + LATIN.upper(), CYRILLIC + CYRILLIC.upper())


def chained(count, seed=0):
    random = Random(seed)
    words = sorted({"".join(random.choices(LATIN, k=5)) for _ in range(60)})
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    successors = {
        word: random.choices(words, weights, k=6) + random.sample(words, 2) for word in words
    }
    lines = []
    for _ in range(count):
        line = random.choices(words, weights)
        for _ in range(random.randint(3, 9)):
            line.append(random.choice(successors[line[-1]]))
        lines.append(" ".join(line).capitalize() + ".")
    return lines


def write_unpaired(folder, change=list, scored=()):
    """Write disjoint halves as `en` and, in cipher, as `xx`. Return further lines of both."""
    Path(folder).mkdir()
    lines = chained(4020)
    secret = [line.translate(CIPHER) for line in lines]
    texts = {"mono.en": lines[:2000], "mono.xx": change(secret[2000:4000])}
    for split in scored:
        texts |= {f"{split}.en": lines[4000:], f"{split}.xx": secret[4000:]}
    for name, text in texts.items():
        Path(folder, name).write_text("\n".join(text) + "\n", encoding="utf-8")
    return lines[4000:], secret[4000:]
