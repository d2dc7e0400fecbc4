import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import leyden
from leyden.datamodules.samples import english_french
from leyden.nn.threads import each_alone

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_batches_run_at_once_on_a_thread_each_and_come_back_in_order():
    both = threading.Barrier(2, timeout=30)

    def work(number):
        both.wait()
        return number, torch.get_num_threads(), torch.is_grad_enabled()

    assert each_alone(work, range(4), CPU) == [(number, 1, False) for number in range(4)]


def test_autocast_reaches_the_threads():
    with torch.autocast("cpu", torch.bfloat16):
        found = each_alone(lambda x: (x @ x).dtype, [torch.ones(2, 2)] * 2, CPU)
    assert found == [torch.bfloat16] * 2


def test_an_error_comes_through_and_leaves_the_threads_as_they_were():
    with pytest.raises(ZeroDivisionError):
        each_alone(lambda number: 1 / number, [1, 0, 2], CPU)
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


def test_translations_are_those_of_one_thread(best):
    model = leyden.load(best, decode_tokens=300)
    lines = [english for english, _ in english_french.generate()["val"][:30]]
    shared = model.predict(lines)
    torch.set_num_threads(1)
    assert shared == model.predict(lines)
