import pytest


def pytest_itemcollected(item):
    # Each task's chain of crashes stays quick. Its variations would be a fifth of `make test`.
    name = getattr(item, "originalname", None)
    single = name == "test_resume_is_exact" and len(item.callspec.params["crashes"]) == 1
    if single or name == "test_resume_is_exact_with":
        item.add_marker(pytest.mark.slow)
