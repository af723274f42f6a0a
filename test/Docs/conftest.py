"""Gives each page one reader, who keeps the files that its earlier blocks wrote."""

import functools

import pytest
from running import Reader


@pytest.fixture(scope="module")
def reader_of(tmp_path_factory):
    return functools.cache(lambda page: Reader(tmp_path_factory.mktemp(page.stem)))
