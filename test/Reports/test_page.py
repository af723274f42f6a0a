"""The HTML report, in Firefox."""

import random
import re
from pathlib import Path

import onnx
import pytest
from graphs import get_op, hostile, mixed, network, overflowing, report, run, square
from harness import build, noise, tool
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

HTML = ("--report", "r.html")
LAYERS = [
    f"/encoder/layer.{i // 40}/{part}/op{i}"
    for i, part in enumerate((["attention"] * 20 + ["output"] * 20) * 4)
]

COUNT_OVERLAPS = """
    const boxes = shown().sort((a, b) => a.top - b.top);
    let overlaps = 0;
    boxes.forEach((a, i) => {
      for (let j = i + 1; j < boxes.length && boxes[j].top < a.top + a.height; ++j)
        overlaps += a.left < boxes[j].left + boxes[j].width &&
                    boxes[j].left < a.left + a.width;
    });
    return boxes.every((it) => Number.isFinite(it.left + it.top)) ? overlaps : -1;
"""
# Follows the drawn lines, end to end through the groups' borders, from box to box.
TRACE_EDGES = """
    const key = (x, y) => `${Math.round(x * 4)} ${Math.round(y * 4)}`;
    const lines = new Map(), add = (map, k, v) => map.set(k, [...map.get(k) ?? [], v]);
    for (const group of within(tree).filter((it) => it.open))
      for (const {points} of group.links) {
        const at = (i) => key(group.left + group.inset + points.at(i),
                              group.top + 24 + points.at(i + 1));
        add(lines, at(0), at(-2));
      }
    const middle = (it, down) => key(it.left + it.width / 2, it.top + down);
    const tops = new Map(shown().map((it) => [middle(it, 0), it]));
    const follow = (k) => (lines.get(k) ?? []).flatMap((e) => tops.get(e) ?? follow(e));
    const name = (it) => it.node?.kind === "cast" ? "cast" : it.node?.name ?? it.label;
    return shown().flatMap((it) =>
      follow(middle(it, it.height)).map((to) => [name(it), name(to)]));
"""


def list_edges(page):
    return {tuple(edge) for edge in page.run(TRACE_EDGES)}


def test_the_page_needs_no_other_file():
    run(mixed(), *HTML)
    text = Path("r.html").read_text()
    assert "default-src 'none'" in text
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", text)


def test_ops_have_the_colours_of_the_legend(open_page):
    run(mixed(), *HTML)
    page = open_page()
    legend = page.legend()
    assert page.colour_at("a") == legend["f16"] != legend["f32"] == page.colour_at("e")


def test_the_lines_are_the_models_edges(open_page):
    model = network(LAYERS)
    run(model, *HTML)
    page = open_page()
    page.click("#unfold")
    names = {node.output[0]: node.name for node in model.graph.node} | {"x": "cast"}
    want = {(names[i], n.name) for n in model.graph.node for i in n.input if i != "W"}
    borders = {("x", "cast"), (LAYERS[-1], "cast"), ("cast", "v159")}
    assert list_edges(page) == want | borders
    assert page.run(COUNT_OVERLAPS) == 0


def test_a_click_gives_the_reason_the_causes_and_the_range(open_page):
    data = report(mixed())
    run(mixed(), *HTML)
    page = open_page()
    assert f"{data['summary']['low_ops']} of 6" in page.text("#figures")
    page.click_box("s")
    assert page.text("#details .reason") == get_op(data, "s")["reason"]
    assert get_op(data, "e")["reason"] in page.text("#details .row")
    page.click("#details .row")
    assert page.text("#details .name") == "e"
    page.click_box("t")
    assert "Proved range [-1, 1]" in page.text("#details")


def test_scopes_fold_and_unfold(open_page):
    run(network(LAYERS), *HTML)
    page = open_page()
    page.click("#fold")
    assert ("cast", "encoder") in list_edges(page)
    page.click_box("encoder")
    assert {("layer.0", "layer.1"), ("layer.2", "layer.3")} <= list_edges(page)
    assert page.colour_at("layer.1", down=0.9) == page.legend()["f16"]
    before = page.locate("layer.1")
    page.click_box("layer.1")
    assert page.locate("layer.1") == pytest.approx(before)
    assert ("attention", "output") in list_edges(page)
    assert "40 ops" in page.text("#details")
    page.click_box("layer.1")
    assert "layer.1" in page.shown()


def test_flat_names_fold_by_the_exporters_scopes(open_page):
    model = network([f"node_{i}" for i in range(8)])
    for i, node in enumerate(model.graph.node):
        scope = f": Net/net: Net/net.h.{i // 4}: Block/op_{i}: aten.op"
        if i != 5:  # As a node that the exporter's optimiser made.
            node.metadata_props.add(key="namespace", value=scope)
    run(model, *HTML)
    page = open_page()
    page.click("#fold")
    page.click_box("net")
    assert page.shown() == ["x", "x", "h.0", "h.1", "v7"]


def test_scopes_that_feed_each_other_are_drawn(open_page):
    run(network(["a/0", "b/1", "a/2", "b/3"]), *HTML)
    page = open_page()
    page.click("#fold")
    assert {("a", "b"), ("b", "a")} <= list_edges(page)


def test_bodies_are_groups(open_page):
    text = """g (float[8,8] x, bool c) => (float[8,8] y) {
      y = If(c) <then_branch = t () => (float[8,8] p) { p = MatMul(x, W0) },
                 else_branch = e () => (float[8,8] q) { q = MatMul(x, W1) }> }"""
    run(build(text), *HTML)
    page = open_page()
    owners = page.run("return ['p', 'q'].map((it) => find(it).parent.label)")
    assert owners == ["then", "else"]
    assert {("cast", "p"), ("c", "y")} <= list_edges(page)
    page.click_box("If y")
    assert "p" not in page.shown()


def test_it_pans_and_zooms(open_page):
    run(mixed(), *HTML)
    page = open_page()
    canvas, start = page.element("#canvas"), page.locate("a")
    actions = ActionChains(page.driver, duration=0)
    actions.drag_and_drop_by_offset(canvas, 60, 30).perform()
    assert page.locate("a") == pytest.approx(
        {"x": start["x"] + 60, "y": start["y"] + 30}
    )
    scale = page.run("return view.scale")
    actions.key_down(Keys.CONTROL)
    actions.scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -100)
    actions.key_up(Keys.CONTROL).perform()
    page.settle()
    assert page.run("return view.scale") > scale
    page.click("#fit")
    assert page.locate("a") == pytest.approx(start)


def test_search_looks_at_names_types_and_reasons(open_page):
    run(network(LAYERS), *HTML, "--deny", LAYERS[101])
    page = open_page()
    page.search("layer.3 RELU")
    assert page.text("#count") == "10 found"
    page.search("--deny")
    assert page.text("#details .name") == LAYERS[101]
    assert page.colour_at(LAYERS[101]) == page.legend()["f32"]
    page.search("no such thing")
    assert page.text("#count") == "0 found"


def test_each_kind_of_decision_leads_to_its_ops(open_page):
    run(network(LAYERS), *HTML)
    page = open_page()
    assert page.texts("#summary .row")[0] == "f16by its list80"
    page.click("#summary .row")
    assert page.texts("#matches b") == ["MatMul"] * 80


def test_casts_are_listed_by_cost(open_page):
    text = "g (float[8,8] x) => (float[8,500] y) { y = MatMul(x, K) }"
    run(build(text, K=noise(8, 500)), *HTML)
    page = open_page()
    page.click("[data-panel=casts]")
    assert page.texts("#casts .amount") == ["24.0 kB", "384 B"]
    page.click("#casts .row")
    assert "f16 → f32" in page.text("#details h2")


@pytest.mark.parametrize("shape", ["flat", "nested", "tangled"])
def test_ten_thousand_ops_stay_usable(open_page, shape):
    names = [
        f"stage{i // 1000}/block{i // 40}/op{i}" if shape == "nested" else f"op{i}"
        for i in range(10_000)
    ]
    seeded = random.Random(0)
    options = {"reads": seeded.randrange} if shape == "tangled" else {}
    run(network(names, **options), *HTML)
    page = open_page()
    assert 5 < len(page.shown()) <= 80
    assert page.run("return shown().reduce((sum, it) => sum + it.ops, 0)") == 10_000

    page.search(names[7778])
    assert page.text("#details .name") == names[7778]
    assert page.colour_at(names[7778]) == page.legend()["f16"]
    assert len(page.shown()) < 200
    page.search("op")
    assert page.run("return document.querySelectorAll('*').length") < 2000

    page.click("#unfold")
    assert len(page.shown()) > 10_000
    assert page.run(COUNT_OVERLAPS) == 0
    page.search(names[9998])
    assert page.colour_at(names[9998]) == page.legend()["f16"]


def test_hostile_names_stay_text(open_page):
    model, names = hostile()
    run(model, *HTML, "--deny", "MatMul", "--allow", "<b>nothing</b>")
    page = open_page()
    page.click("#unfold")
    assert set(names) <= set(page.shown())
    assert "<b>nothing</b>" in page.text("#summary")
    page.click("[data-panel=ops]")
    for row, name in enumerate(names, 1):
        page.run(
            "document.querySelector(arguments[0]).click()",
            f"#matches .row:nth-child({row})",
        )
        assert page.texts("#details .name") == [name]
    assert page.run("return [window.hacked, document.images.length]") == [None, 0]


def test_a_failure_shows_the_node_at_fault(open_page):
    run(square("a = Relu(x)  y = MatMul(a, K)", K=noise(5, 8)), *HTML, status=1)
    page = open_page()
    assert page.text("#status") == "failed"
    assert "MatMul 'y'" in page.text("#summary .error")
    assert page.text("#details .name") == "y"


def test_an_unreadable_model_still_has_a_page(open_page):
    said = run(b"not a model", *HTML, status=1)
    page = open_page()
    assert said.splitlines()[0].partition("error: ")[2] in page.text("#summary .error")
    for control in ("#unfold", "#fit", "#zoom-in", "#canvas"):
        page.click(control)


def test_a_failed_verification_names_the_op(open_page):
    run(overflowing(), *HTML, "--verify", "s.npz", status=3)
    page = open_page()
    assert "Failed on 1 sample" in page.text("#summary")
    assert "relative L2 error ∞" in page.text("#summary")
    assert page.text("#summary .link") == page.text("#details .name") == "big"


def test_measurements_and_estimates_are_labelled(open_page):
    run(overflowing(), *HTML, "--calibrate", "s.npz", "--target", "sm_80")
    page = open_page()
    assert "Nothing was measured" in page.text("#summary")
    page.click_box("big")
    assert "Measured range [240000, 240000]" in page.text("#details")


def test_a_shape_error_shows_its_source_line_as_text(open_page):
    model = build("g (float[2, 3] x) => (float[] y) { [apply] y = MatMul (x, W0) }")
    model.graph.node[0].doc_string = 'File "net.py", line 4, in f\n  y = <b>x</b> @ w'
    run(model, *HTML, status=1)
    page = open_page()
    assert page.texts(".note.error .source") == ["net.py:4: y = <b>x</b> @ w"]
    assert "help: giving MatMul 'apply' weights of 3x8" in page.texts(".note.error")[0]


def test_a_clean_check_shows_its_requirements(open_page):
    model = build("g (float[2, n] x) => (float[] y) { [apply] y = MatMul (x, W0) }")
    onnx.save(model, "m.onnx")
    tool("amp-opt", "m.onnx", "--check-only", *HTML)
    (summary,) = open_page().texts("#summary")
    assert "1 op proved, 0 not seen into." in summary
    assert "n must be 8" in summary
