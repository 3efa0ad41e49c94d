// elements.js: making elements, and showing numbers. A model's text reaches the document as text
// nodes alone, never as markup.
"use strict";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child));
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const span = (style, ...children) => html("span", { class: style }, ...children);
const ends = (...children) => html("div", { class: "ends" }, ...children);
const showCount = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const showShape = ({ dtype, shape }) => `${dtype === "f32" ? "" : dtype}[${shape.join(", ")}]`;

function showNumber(value, figures = 3) {
  if (value === null) return "NaN";
  if (Number.isInteger(value) && Math.abs(value) < 1e7) return String(value);
  const rounded = Number(value.toPrecision(figures));
  const isPlain = Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7;
  return isPlain ? String(rounded) : rounded.toExponential();
}

function showBytes(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// Adds the first few items to a parent, and a button that adds more.
function addSome(parent, items, count, make) {
  parent.append(...items.slice(0, count).map(make));
  if (items.length <= count) return parent;
  const button = html("button", {}, `Show more of the other ${showCount(items.length - count)}`);
  button.onclick = () => {
    button.remove();
    addSome(parent, items.slice(count), count, make);
  };
  parent.append(button);
  return parent;
}
