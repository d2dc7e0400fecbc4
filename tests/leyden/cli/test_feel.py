"""What a person at a terminal meets."""

import io
import sys

import pytest
from jsonargparse import ArgumentParser

from leyden.cli import main, usage
from leyden.cli.parser import CLI
from leyden.cli.request import Request
from leyden.cli.starting_point import StartingPoint
from leyden.datamodules import image, kg, nmt
from leyden.datamodules.parser import TreebankData
from leyden.models.image import ImageClassifier
from leyden.models.kg import LinkPredictor
from leyden.models.nmt import Translator
from leyden.models.parser import DependencyParser

CLASSES = [Translator, LinkPredictor, ImageClassifier, DependencyParser]
CLASSES += [nmt.TranslationData, kg.TripleData, image.ImageData, TreebankData]


def without_help(parser):
    return [
        x.dest for x in parser._actions if not (x.help or "").strip() or x.help == "_EMPTY_HELP_"
    ]


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_every_setting_of_a_task_has_help(kind):
    parser = ArgumentParser()
    parser.add_class_arguments(kind)
    assert len(parser._actions) > 15
    assert without_help(parser) == []


@pytest.mark.parametrize(
    "command", [x for x in usage.COMMANDS if x not in usage.COMMANDS_WITHOUT_MODEL]
)
def test_every_option_of_a_command_has_help(command):
    cli = CLI(Request.read(command, ["--config=parser.yaml"]), StartingPoint(None, {}))
    assert without_help(cli.parser) == []


class Keyboard(io.RawIOBase):
    """Types a line whenever one is asked for, and notes what had been answered by then."""

    def __init__(self, lines, screen):
        self.lines, self.screen, self.seen = list(lines), screen, []

    def isatty(self):
        return True

    def readable(self):
        return True

    def readinto(self, buffer):
        self.seen.append(self.screen.readouterr())
        line = self.lines.pop(0) if self.lines else b""
        buffer[: len(line)] = line
        return len(line)


def test_predict_at_a_terminal_answers_each_line_and_survives_mistakes(parser, monkeypatch, capsys):
    keyboard = Keyboard([b"Hi\n", b"\n", b"a b c d\n", b"\xff\n", b"He sings.\n"], capsys)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(keyboard)))
    settings = ["--model.output_format=tree", "--model.max_sentence_length=3"]
    assert main(["predict", "--ckpt_path", str(parser), *settings]) == 0
    greeting, first, blank, too_long, garbled, last = keyboard.seen
    assert greeting.err.endswith("Ctrl-D ends.\n> ")
    assert first.out.startswith("1 Hi ")
    assert blank.out == garbled.out == ""
    assert too_long.out.startswith("# error = ") and "has 4 words" in too_long.out
    assert "not utf-8" in garbled.err
    assert last.out.startswith("2 sings VERB root\n")


def test_the_prompt_goes_on_after_an_input_with_no_answer(completer, monkeypatch, capsys):
    keyboard = Keyboard([b"nobody lives_in ?\n", b"person-3 lives_in ?\n"], capsys)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(keyboard)))
    assert main(["predict", "--ckpt_path", str(completer)]) == 0
    assert ['"error"' in seen.out for seen in keyboard.seen[1:]] == [True, False]
    assert "city" in keyboard.seen[-1].out
