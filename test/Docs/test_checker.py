"""The checks of the manual fail on a page that is wrong."""

import pytest
from commands import list_mistakes, split_commands
from manual import list_anchors, list_links, read_blocks


def fence(language, code, comment=None):
    return f"<!-- {comment} -->\n" * bool(comment) + f"```{language}\n{code}\n```\n\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (fence("sh", "false\ntrue"), "ended with 1"),
        (fence("sh", "false | cat"), "ended with 1"),
        (fence("sh", "true", "exit: 3"), "ended with 0"),
        (fence("sh", "echo 10 ops") + fence("text", "0 ops"), "did not print"),
        (fence("sh", "echo a; echo b") + fence("text", "b\na"), "did not print"),
        (fence("python", "print(1)") + fence("text", "2..."), "did not print"),
        (fence("python", "model.fit()"), "NameError"),
        (fence("sh", "exit 0\n./dev test"), "not run: REASON"),
        (fence("sh", "true", "not run:"), "does not say why"),
        (fence("sh", "true", "needs: jax"), "jax"),
        (fence("bash", "true"), "only sh and python"),
    ],
)
def test_a_wrong_block_fails(text, complaint, tmp_path, reader_of):
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        reader_of(page).check(read_blocks(page)[-1])


@pytest.mark.parametrize(
    ("command", "wrong"),
    [
        ("X=1 build/bin/amp-run m.onnx \\\n  --devise cuda", "--devise"),
        ("cd x && ./dev amp-opt examples/absent.onnx", "examples/absent.onnx"),
        ("./dev tests", "tests"),
        ("./dev bench sped", "sped"),
        ("./dev bench speed --round 5", "--round"),
        ("./dev fuzz jax --seconds 5", "jax"),
    ],
)
def test_a_wrong_word_is_found(command, wrong):
    assert list_mistakes(split_commands(command)[-1]) == [wrong]


def test_links_and_headings_in_code_do_not_count(tmp_path):
    page = tmp_path / "page.md"
    text = "# A\n## `--b`'s use\n## A\n[`x`](#a) `[y](z)` [w](https://w)\n"
    page.write_text(text + fence("sh", "# C [v](u)"))
    assert list_anchors(page) == {"a", "a-1", "--bs-use"}
    assert list_links(page) == [(page, "a")]
