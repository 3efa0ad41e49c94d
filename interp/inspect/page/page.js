// page.js: makes the page from the JSON that picture_page.c writes:
//
//   title, checkpoint    what is shown
//   palette              [red, green, blue] for each shade; the last is for NaN and infinity
//   entries              in the tree's order: id, parent, name, params, bytes, and
//     of a module        kind, hyperparams, definition (an index)
//     of a tensor        role, dtype, shape, frozen, and either tiedTo (an id) or statistics, a
//                        histogram (low, high, counts) and heat (rows, columns, shades in base64)
//   definitions, files   name, doc, text
//   metrics              name, points
//
// Only what is open or chosen is built, so a large model stays quick.

const ROWS_AT_ONCE = 500;
const CARDS_AT_ONCE = 24;

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const root = model.entries[0];
const entriesByPath = new Map();
let chosen = root;
let rows = []; // the entries that the tree shows

// ---- The model

function linkEntries() {
  const entriesById = new Map(model.entries.map((entry) => [entry.id, entry]));
  for (const entry of model.entries) {
    const parent = entry === root ? null : entriesById.get(entry.parent);
    Object.assign(entry, { parent, children: [], depth: parent ? parent.depth + 1 : 0 });
    entry.path = parent?.path ? `${parent.path}.${entry.name}` : entry.name;
    entry.values = entriesById.get(entry.tiedTo) ?? entry;
    parent?.children.push(entry);
    entriesByPath.set(entry.path, entry);
    for (const flaw of ["nans", "infs"]) {
      if (entry.values[flaw]) lineage(entry).forEach((outer) => (outer.flaw ??= flaw));
    }
  }
}

const lineage = (entry) => (entry ? [...lineage(entry.parent), entry] : []);
const tensorsUnder = (entry) => (entry.shape ? [entry] : entry.children.flatMap(tensorsUnder));
const flawName = (entry) => ({ nans: "NaN", infs: "infinite" })[entry.flaw];

function totals(entry) {
  const tensors = tensorsUnder(entry).filter((tensor) => tensor.values === tensor).length;
  return [counted(entry.params, "param"), counted(tensors, "tensor"), showBytes(entry.bytes)];
}

// Opens whole levels of modules for as long as they about fit in a window.
function openFirstLevels() {
  const hasModules = (entry) => entry.children.some((child) => child.kind);
  let count = 1;
  for (let level = [root]; level.length; ) {
    const children = level.flatMap((entry) => entry.children);
    count += children.length;
    if (count > 40 && level[0] !== root) break;
    level.forEach((entry) => (entry.isOpen = true));
    level = children.filter(hasModules);
  }
}

// ---- The tree

// The entries that have every word of the search, with their ancestors; or null for no search.
function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter((word) => word);
  if (!words.length) return null;
  const matches = model.entries.filter((entry) => {
    const about = entry.kind ?? `${entry.dtype} ${showShape(entry)} ${flawName(entry) ?? ""}`;
    const text = `${entry.path} ${about}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  return new Set(matches.flatMap(lineage));
}

function openRows(entry) {
  return [entry, ...(entry.isOpen ? entry.children.flatMap(openRows) : [])];
}

function treeRow(entry, isSearch) {
  const share = `width: ${(100 * entry.params) / (root.params || 1)}%`;
  const row = html(
    "div",
    {
      class: "row",
      id: `entry${entry.id}`,
      role: "treeitem",
      title: entry.path,
      style: `padding-left: ${14 * entry.depth}px`,
      "aria-level": entry.depth + 1,
      "aria-selected": entry === chosen,
    },
    span("fold"),
    span("name", entry.name || "model"),
    entry.kind ? span("about kind", entry.kind) : span("about muted", showShape(entry)),
    entry.flaw && span("warning", flawName(entry)),
    span("muted", entry.values !== entry ? "tied" : entry.params && showCount(entry.params)),
    span("share", html("span", { style: share })),
  );
  const folds = entry.children.length > 0 && !isSearch;
  if (folds) row.setAttribute("aria-expanded", Boolean(entry.isOpen));
  row.onclick = (event) => {
    const isOnFold = folds && event.target.className === "fold";
    if (folds) entry.isOpen = isOnFold || entry === chosen ? !entry.isOpen : true;
    if (isOnFold) drawTree();
    else choose(entry);
  };
  return row;
}

function drawTree() {
  const tree = byId("tree");
  const found = search();
  const scrolled = tree.scrollTop;
  rows = found ? model.entries.filter((entry) => found.has(entry)) : openRows(root);
  const count = Math.max(ROWS_AT_ONCE, tree.childElementCount - 1, rows.indexOf(chosen) + 1);
  tree.replaceChildren(rows.length ? "" : html("p", {}, "Nothing matches."));
  addSome(tree, rows, count, (entry) => treeRow(entry, Boolean(found)));
  tree.setAttribute("aria-activedescendant", `entry${chosen.id}`);
  tree.scrollTop = scrolled;
}

function onKey(event) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  let next = chosen;
  if (step) next = rows[rows.indexOf(chosen) + step] ?? chosen;
  else if (event.key === "ArrowRight") chosen.isOpen = true;
  else if (event.key !== "ArrowLeft") return;
  else if (chosen.isOpen && chosen.children.length) chosen.isOpen = false;
  else next = chosen.parent ?? root;
  event.preventDefault();
  choose(next);
}

// ---- The details

function chips(pairs) {
  const chip = ([name, value]) => span("", span("muted", `${name} `), value);
  return html("div", { class: "chips" }, pairs.map(chip));
}

function section(title, items, content) {
  return items.length ? [html("h3", {}, title), ...[content].flat()] : [];
}

function tensorDetails(entry) {
  const values = entry.values;
  const size = entry.shape.reduce((product, length) => product * length, 1);
  const figures = ["min", "max", "mean", "std"].map((name) => [name, showNumber(values[name], 5)]);
  const about = [`${entry.frozen ? "frozen " : ""}${entry.role}`, entry.dtype];
  return [
    html("p", {}, [...about, counted(size, "element")].join(" · ")),
    chips([...figures, ["zeros", showCount(values.zeros)]]),
    tensorCard(entry),
  ];
}

function moduleDetails(entry) {
  const definition = model.definitions[entry.definition];
  const tensors = tensorsUnder(entry);
  const [metrics, files] = entry === root ? [model.metrics, model.files] : [[], []];
  const cards = (style, items, make) =>
    addSome(html("div", { class: style }), items, CARDS_AT_ONCE, make);
  return [
    html("p", {}, span("kind", entry.kind), ` · ${totals(entry).join(" · ")}`),
    definition?.doc && html("p", {}, definition.doc),
    chips((entry.hyperparams ?? []).map(({ name, value }) => [name, value])),
    ...section("Metrics", metrics, cards("cards wide", metrics, metricCard)),
    ...section("Tensors", tensors, cards("cards", tensors, tensorCard)),
    ...(definition ? [html("h3", {}, "Source"), highlighted(definition.text)] : []),
    ...section("Files", files, files.map(sourceFile)),
  ];
}

function drawDetails() {
  const steps = chosen === root ? [root] : lineage(chosen).slice(root.name ? 0 : 1);
  const links = steps.flatMap((entry, i) => [i > 0 && ".", link(entry, entry.name || "model")]);
  const details = byId("details");
  details.replaceChildren(html("h2", {}, links));
  fill(details, {}, chosen.shape ? tensorDetails(chosen) : moduleDetails(chosen));
  details.scrollTop = 0;
}

// ---- Choosing, which the address keeps as #path

function addressed() {
  try {
    return entriesByPath.get(decodeURIComponent(location.hash.slice(1))) ?? root;
  } catch {
    return root;
  }
}

function choose(entry) {
  chosen = entry;
  lineage(entry.parent).forEach((outer) => (outer.isOpen = true));
  if (addressed() !== entry) location.hash = encodeURIComponent(entry.path);
  drawTree();
  drawDetails();
  byId(`entry${entry.id}`)?.scrollIntoView({ block: "nearest" });
}

function start() {
  linkEntries();
  openFirstLevels();
  const checkpoint = model.checkpoint > 1 ? [`checkpoint ${model.checkpoint}`] : [];
  document.title = byId("title").textContent = model.title;
  byId("totals").textContent = [...totals(root), ...checkpoint].join(" · ");
  byId("search").oninput = drawTree;
  byId("tree").onkeydown = onKey;
  window.onhashchange = () => addressed() !== chosen && choose(addressed());
  addressed().isOpen = true;
  choose(addressed());
}

start();
