"""The page of `nnl view` in headless Chromium, its graph in Graphviz, and `plot` on a terminal."""

import html
import json
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import numpy as np

from harness import PROGRAM

AWKWARD = '</script><img src=x onerror="ran=1">"\\N&lt;é%'
MODEL = """
module Block(note: str = "") {
  up = Linear(4, 8)
  down = Linear(8, 4)  # <b>back</b> again
  fn forward(x: [4]) { return x + self.down(self.up(x)) }
}
module Net() {
  param signs: [2, 2] = [[1, 0], [float("nan"), -1]]
  blocks = [Block() for _ in 0..50]
  odd = {AWKWARD: Block(AWKWARD)}
  fn forward(x: [4]) { return self.odd[AWKWARD](self.blocks(x)) }
}
model = Net()

fn main() {
  for step, loss in enumerate([4, 2, float("nan"), 1, 0]) {
    log_metric(AWKWARD, loss, step = step)
  }
  checkpoint("done", 5)
}
"""

# What the steps of a test have to work with, as a user would.
DRIVER = """
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const paths = () => all(".row").map((row) => row.title);
const row = (path) => all(".row").find((row) => row.title === path);
const key = (key) => all("#tree")[0].dispatchEvent(new KeyboardEvent("keydown", { key }));
function type(text) {
  all("#search")[0].value = text;
  all("#search")[0].dispatchEvent(new Event("input"));
}
"""


def make_model(nnl):
    source = f"AWKWARD = {json.dumps(AWKWARD, ensure_ascii=False)}\n{MODEL}"
    nnl("run", nnl.write(source), "--db", "net.db")
    return "net.db"


def browse(nnl, model, steps, address=""):
    """Opens the model's page, runs JavaScript there, and returns what that put in `seen`."""
    nnl("view", model, "-o", "page.html")
    page = nnl.folder / "page.html"
    script = f"""{DRIVER} const seen = {{}};
        try {{ {steps} }} catch (error) {{ seen.error = error.stack; }}
        document.documentElement.dataset.seen = JSON.stringify(seen);"""
    with page.open("a", encoding="utf-8") as file:
        file.write(f"<script>{{{script}}}</script>")
    options = [
        "--headless",
        "--no-sandbox",  # which it needs as root
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        f"--user-data-dir={nnl.folder / 'profile'}",
    ]
    command = ["chromium", *options, "--dump-dom", page.as_uri() + address]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert ":CONSOLE" not in done.stderr  # an exception, or an attempt to load something
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', done.stdout)[1]))
    assert "error" not in seen, seen["error"]
    return seen


def test_the_tree_folds_and_is_searched(nnl):
    steps = """
        seen.start = paths();
        seen.totals = texts("#totals");
        row("blocks").querySelector(".fold").click();
        seen.opened = paths().length;
        row("blocks.7").click();
        seen.cards = texts(".card > a");
        seen.source = texts("pre");
        seen.address = location.hash;
        ["ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown"].forEach(key);
        seen.walked = texts("h2");
        row("blocks").querySelector(".fold").click();
        seen.closed = paths();
        for (const words of ["49 linear DOWN", "nan", "zebra"]) {
          type(words);
          seen[words] = paths();
        }"""
    seen = browse(nnl, make_model(nnl), steps)
    assert seen["start"] == seen["closed"] == ["", "signs", "blocks", "odd"]
    assert seen["totals"][0].startswith(f"{51 * 76 + 4:,} params · {51 * 4 + 1} tensors")
    assert seen["opened"] == 4 + 50
    assert seen["cards"] == ["up.weight", "up.bias", "down.weight", "down.bias"]
    assert seen["source"] == [MODEL[1 : MODEL.index("\nmodule Net")]]
    assert seen["address"] == "#blocks.7"
    assert seen["walked"] == ["blocks.7.up.bias"]
    assert seen["49 linear DOWN"] == ["", "blocks", "blocks.49", "blocks.49.down"]
    assert seen["nan"] == ["", "signs"]
    assert seen["zebra"] == []


def test_names_stay_text_and_metrics_are_curves(nnl):
    steps = """
        seen.metric = texts(".wide .ends > span");
        seen.curve = all(".chart path")[0].getAttribute("d");
        type("onerror");
        all(".row")[2].click();
        seen.heading = texts("h2");
        seen.chips = texts(".chips > span");
        seen.markup = all("img, b").length + (window.ran ?? 0);"""
    seen = browse(nnl, make_model(nnl), steps)
    assert seen["metric"] == [AWKWARD, "0 at step 4"]
    assert seen["heading"] == [f"odd.{AWKWARD}"]
    assert json.loads(seen["chips"][0].removeprefix("note ")) == AWKWARD
    assert seen["markup"] == 0
    strokes = re.findall(r"([ML])([\d.]+) ([\d.]+)", seen["curve"])
    assert [stroke[0] for stroke in strokes] == ["M", "L", "M", "L"]
    points = np.array([stroke[1:] for stroke in strokes], float)
    fractions = (points - points[0]) / (points[-1] - points[0])
    np.testing.assert_allclose(fractions.T, [[0, 0.25, 0.75, 1], [0, 0.5, 0.75, 1]], atol=0.01)


def test_a_tensor_is_drawn_as_numpy_counts_it(nnl):
    weight = np.random.default_rng(0).normal(size=(320, 960)).astype(np.float32)
    weight[5, 700] = np.nan
    np.save(nnl.folder / "w.npy", weight)
    source = 'module One() { param w = load("w.npy") }\nmodel = One()'
    steps = """
        const heat = all(".heat")[0];
        seen.shape = [heat.height, heat.width, 4];
        seen.pixels = [...heat.getContext("2d").getImageData(0, 0, heat.width, heat.height).data];
        seen.bars = texts(".histogram title");"""
    seen = browse(nnl, nnl.write(source), steps, address="#w")

    counts, _ = np.histogram(weight[np.isfinite(weight)].astype(np.float64), bins=48)
    assert [int(bar.split(": ")[1].replace(",", "")) for bar in seen["bars"]] == counts.tolist()
    means = weight.reshape(160, 2, 160, 6).mean(axis=(1, 3))
    pixels = np.reshape(seen["pixels"], seen["shape"])[..., :3]
    assert np.array_equal((pixels == 255).all(axis=2), np.isnan(means))
    clear = np.abs(means) > 0.2
    assert np.array_equal((pixels[..., 0] > pixels[..., 2])[clear], (means > 0)[clear])
    assert np.corrcoef(np.abs(means[clear]), pixels.sum(axis=2)[clear])[0, 1] > 0.95


def test_the_page_of_a_large_model_stays_small(nnl):
    model = nnl.write("model = [[Linear(96, 96) for _ in 0..10] for _ in 0..100]")
    steps = """
        seen.elements = all("*").length;
        type("weight");
        seen.found = paths().length;
        all("#tree button")[0].click();
        seen.more = paths().length;"""
    seen = browse(nnl, model, steps)
    assert (nnl.folder / "page.html").stat().st_size < 2e6  # the weights are 37 MB
    assert seen["elements"] < 5000
    assert (seen["found"], seen["more"]) == (500, 1000)


def test_graphviz_shows_names_as_they_are(nnl):
    nnl("view", make_model(nnl), "-o", "net.dot")
    done = subprocess.run(["dot", "-Tsvg", "net.dot"], cwd=nnl.folder, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    drawing = ElementTree.fromstring(done.stdout)
    labels = [text.text for text in drawing.iterfind(".//{*}text")]
    assert f"odd.{AWKWARD}: Block" in labels
    assert labels.count("Linear") == 2 * 51
    assert len(drawing.findall(".//{*}g[@class='cluster']")) == 51 + 1


def test_a_terminal_gets_a_heat_map_in_colour(nnl):
    script = nnl.write('plot([[1, -1], [float("nan"), 0.5]])')
    screen, terminal = pty.openpty()
    command = [PROGRAM, "run", script]
    subprocess.run(command, cwd=nnl.folder, stdout=terminal, env={"TERM": "xterm"}, check=True)
    os.close(terminal)
    text = ""
    while text.count("\n") < 3:
        text += os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    cells = re.findall(r"48;2;(\d+);(\d+);(\d+)m▀▀", text)
    positive, negative, nan, half = np.array(cells[:4], int)
    assert positive[0] > positive[2] and half[0] > half[2] and negative[0] < negative[2]
    assert positive.sum() > half.sum()
    assert nan.tolist() == [255, 255, 255]
