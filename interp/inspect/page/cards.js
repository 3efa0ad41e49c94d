// cards.js: the pictures of tensors and metrics, and source in colour.

// ---- Tensors

function shadesCanvas(style, shades, width, height) {
  const canvas = html("canvas", { class: style, width, height });
  const image = new ImageData(width, height);
  shades.forEach((shade, i) => image.data.set([...model.palette[shade], 255], 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function heatMap({ shades, rows, columns }) {
  const indices = Uint8Array.from(atob(shades), (byte) => byte.charCodeAt(0));
  return shadesCanvas(rows > 1 ? "heat" : "heat strip", indices, columns, rows);
}

function legend({ bright, block }) {
  const shades = [...model.palette.keys()].slice(0, -1);
  const means = block[0] * block[1] > 1 && span("muted", `means of ${block.join("×")}`);
  const bar = shadesCanvas("legend", shades, shades.length, 1);
  return ends(showNumber(-bright), bar, span("", showNumber(bright)), means);
}

// A bin that is not empty always shows, so that outliers do.
function histogram({ low, high, counts }) {
  const most = Math.max(...counts);
  const edge = (bin) => low + (high / counts.length - low / counts.length) * bin;
  const bars = counts.map((count, bin) => {
    const height = count && Math.max((100 * count) / most, 3);
    const style = edge(bin + 0.5) < 0 ? "negative" : "positive";
    const range = `${showNumber(edge(bin))} to ${showNumber(edge(bin + 1))}`;
    return svg(
      "rect",
      { class: style, x: bin + 0.1, y: 100 - height, width: 0.8, height },
      svg("title", {}, `${range}: ${showCount(count)}`),
    );
  });
  const margin = Math.max(12 - counts.length, 0) / 2;
  const viewBox = `${-margin} 0 ${counts.length + 2 * margin} 100`;
  return svg("svg", { class: "histogram", viewBox, preserveAspectRatio: "none" }, bars);
}

function link(entry, text) {
  return html("a", { href: `#${encodeURIComponent(entry.path)}` }, text);
}

function tensorCard(entry) {
  const values = entry.values;
  const isLarge = entry === chosen;
  const name = isLarge ? entry.name : entry.path.slice(chosen.path && chosen.path.length + 1);
  const spread = values.std !== null && `std ${showNumber(values.std)}`;
  const flaws = [values.nans && `${showCount(values.nans)} NaN`];
  flaws.push(values.infs && `${showCount(values.infs)} infinite`);
  return html(
    "div",
    { class: isLarge ? "card large" : "card" },
    link(entry, name.split(/(?<=\.)/).flatMap((part) => [part, html("wbr", {})])),
    ends(span("muted", showShape(entry)), span("muted", spread)),
    values !== entry && span("muted", "tied to ", link(values, values.path)),
    values.heat && heatMap(values.heat),
    values.heat && isLarge && legend(values.heat),
    values.counts.length && [
      histogram(values),
      ends(span("muted", showNumber(values.min)), span("muted", showNumber(values.max))),
    ],
    entry.flaw && span("warning", flaws.filter((flaw) => flaw).join(", ")),
  );
}

// ---- Metrics

// Round numbers within a range, and a function that maps the range on to another.
function axis(values, from, to) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(low < high)) return { ticks: values.slice(0, 1), place: () => (from + to) / 2 };
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((digit) => (high - low) / (digit * power) <= 5.01);
  const ticks = [0, 1, 2, 3, 4, 5].map((i) => (Math.ceil(low / step) + i) * step);
  return {
    ticks: ticks.filter((tick) => tick <= high + step / 1e6),
    place: (value) => (from + ((value - low) / (high - low)) * (to - from)).toFixed(1),
  };
}

function metricCard({ name, points }) {
  const [left, right, top, foot] = [52, 385, 8, 160];
  const finite = points.filter((point) => point[1] !== null);
  const x = axis(points.map((point) => point[0]), left, right);
  const y = axis(finite.map((point) => point[1]), foot, top);
  const strokes = points.map(([step, value], i) => {
    if (value === null) return "";
    const place = `${x.place(step)} ${y.place(value)}`;
    return i > 0 && points[i - 1][1] !== null ? `L${place}` : `M${place}h0`;
  });
  const label = (tick, attributes) => svg("text", attributes, showNumber(tick, 10));
  const last = finite.at(-1);
  const chart = svg(
    "svg",
    { class: "chart", viewBox: "0 0 400 182" },
    y.ticks.flatMap((tick) => [
      svg("line", { x1: left, x2: right, y1: y.place(tick), y2: y.place(tick) }),
      label(tick, { x: left - 6, y: y.place(tick), dy: 4, "text-anchor": "end" }),
    ]),
    x.ticks.map((tick) => label(tick, { x: x.place(tick), y: foot + 18, "text-anchor": "middle" })),
    svg("path", { d: strokes.join("") }),
    last && svg("circle", { cx: x.place(last[0]), cy: y.place(last[1]), r: 3 }),
  );
  const [step, value] = points.at(-1);
  const latest = span(value === null ? "warning" : "muted", `${showNumber(value)} at step ${step}`);
  return html("div", { class: "card" }, ends(span("", name), latest), chart);
}

// ---- Source

const KEYWORDS = "module use param buffer asset show fn if else for in while break continue " +
  "return and or not self";
const TOKEN = new RegExp(
  String.raw`(#.*|"(?:\\.|[^"\\\n])*"|\b(?:\d[\d.]*|true|false|none|` +
    String.raw`${KEYWORDS.replaceAll(" ", "|")})\b)`,
);

function highlighted(text) {
  const code = html("pre", {});
  text.split(TOKEN).forEach((part, i) => {
    const isKeyword = KEYWORDS.split(" ").includes(part);
    const style = part.startsWith("#") ? "comment" : isKeyword ? "keyword" : "literal";
    code.append(i % 2 ? span(style, part) : part);
  });
  return code;
}

function sourceFile({ name, text }) {
  const details = html("details", {}, html("summary", {}, name));
  details.addEventListener("toggle", () => details.append(highlighted(text)), { once: true });
  return details;
}
