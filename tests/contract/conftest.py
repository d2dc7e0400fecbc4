"""How much of the contract each of `make test`, `make test-slow` and `make test-all` runs."""

import pytest

# These variations exercise shared code, so below `test-all` one task stands for the others.
VARIATIONS = ("3 ranks", "accumulating", "--data.num_workers=1")
REPRESENTATIVE = "image"
# `make test` has one model of each task.
SECOND_MODELS = ("[unsupervised nmt", "[kg paths", "[syntaxnet")


def pytest_itemcollected(item):
    name = getattr(item, "originalname", None)
    given = getattr(getattr(item, "callspec", None), "params", {})
    # Each task's chain of crashes already stops at most of these steps.
    one_crash = name == "test_resume_is_exact" and len(given["crashes"]) == 1
    varied = any(word in item.name for word in VARIATIONS) and REPRESENTATIVE not in item.name
    rare_precision = given.get("precision") in ("bf16-true", "64-true")
    second = any(word in item.name for word in SECOND_MODELS)
    if one_crash or varied or rare_precision or second or name == "test_resume_is_exact_with":
        item.add_marker(pytest.mark.slow)
    # A second model's sharded run, compared with DDP, stands for its other sharded checks. The
    # path model's stands for all its checks on ranks.
    covered = "[kg paths" in item.name or (second and "sharded" in item.name)
    on_ranks = covered and "OnSeveralRanks" in item.nodeid
    if one_crash or varied or (on_ranks and name != "test_a_sharded_run_matches_ddp"):
        item.add_marker(pytest.mark.exhaustive)
