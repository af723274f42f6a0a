"""The manual's blocks that need TensorFlow. pytest collects them only by this name."""

import pytest
from manual import list_blocks


@pytest.mark.parametrize("block", list_blocks("tensorflow"), ids=str)
def test_a_block_does_what_its_page_says(block, reader_of):
    reader_of(block.page).check(block)
