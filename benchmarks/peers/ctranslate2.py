"""CTranslate2 translates with Leyden's exported weights, from text to text."""

import os
from pathlib import Path
from typing import Any

import ctranslate2
import sacrebleu
import sentencepiece

from benchmarks.timing import passes_a_second


def decode(
    model: str, text: str, beam_size: int, batch: int = 32, split: bool = True
) -> dict[str, Any]:
    """Return sentences a second. With `split`, each thread takes batches of its own."""
    folder, threads = Path(model, "export/ctranslate2/en-fr"), int(os.environ["OMP_NUM_THREADS"])
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.model"))
    translator = ctranslate2.Translator(
        str(folder),
        compute_type="float32",
        inter_threads=threads if split else 1,
        intra_threads=1 if split else threads,
    )
    lines, references = (
        Path(text, x).read_text("utf-8").splitlines() for x in ("val.en", "val.fr")
    )

    def translate() -> list[str]:
        sources = pieces.encode(lines, out_type=str)
        results = translator.translate_batch(
            sources,
            beam_size=beam_size,
            max_batch_size=batch,
            max_decoding_length=2 * max(map(len, sources)) + 10,
        )
        return pieces.decode([result.hypotheses[0] for result in results])

    rate, outputs = passes_a_second(translate)
    return {"value": rate * len(lines), "score": sacrebleu.corpus_bleu(outputs, [references]).score}
