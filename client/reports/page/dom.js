// Builds the page. Users' text only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");

// A terminal's control sequences, and its commands, such as those that make a link.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[(][ -~]/g;

// Without escapes, and with control and direction characters spelled out.
function visible(text) {
  return String(text)
    .replace(ESCAPES, "")
    .replace(/\r\n/g, "\n")
    .replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (letter) => {
      const code = letter.charCodeAt(0).toString(16).padStart(2, "0");
      return (code.length > 2 ? "\\u" : "\\x") + code;
    });
}

// An attribute that is false or undefined is left out, and so is such a child.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const span = (style, ...children) => html("span", { class: style }, children);
const words = (name) => name.replaceAll("_", " ");
const figure = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const joined = (parts, between) =>
  parts.filter(Boolean).map((part, index) => [index > 0 && between, part]);
const section = (id, title, ...children) =>
  html("section", { id }, html("h2", {}, title), children);

function duration(seconds) {
  if (seconds < 60) return `${Number(seconds.toPrecision(seconds < 0.1 ? 2 : 3))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

const STATUS_TONES = { passed: "good", failed: "bad", running: "live", withheld: "faint" };
const statusPill = (status, ...more) =>
  span(`pill ${STATUS_TONES[status] ?? "doubt"}`, more, status);

// A row's first cell heads it. Where its columns do not fit, each row becomes a block whose cells
// carry their titles; `room` is the width in pixels that they need.
function table(titles, rows, room = 700) {
  // A long neighbour would squeeze a short name into pieces.
  const whole = (text) => typeof text === "string" && text.length <= 20 && "unbroken";
  const cell = (content, index) =>
    index === 0
      ? html("th", { scope: "row", class: whole(content) }, content)
      : html("td", { "data-title": visible(titles[index]), class: whole(content) }, content);
  const head = titles.map((title) => html("th", { scope: "col" }, title));
  const body = rows.map((row) => html("tr", {}, row.map(cell)));
  const node = html(
    "table",
    { "data-room": room },
    html("thead", {}, html("tr", {}, head)),
    html("tbody", {}, body),
  );
  fitTable(node);
  return node;
}

const roomOnPage = () => Math.min(document.documentElement.clientWidth, 1200) - 40;
let pageRoom = roomOnPage();
const fitTable = (node) => node.classList.toggle("stacked", node.dataset.room > pageRoom);
addEventListener("resize", () => {
  pageRoom = roomOnPage();
  document.querySelectorAll("table").forEach(fitTable);
});

// What it holds is made when it is first opened. It stays open or shut when it is drawn again.
const opened = new Map();
function disclosure(key, summary, content, open = false) {
  const node = html("details", {}, html("summary", { "data-key": key }, summary));
  const reveal = () => node.children.length === 1 && fill(node, {}, [content()]);
  node.open = opened.get(key) ?? open;
  if (node.open) reveal();
  node.addEventListener("toggle", () => {
    opened.set(key, node.open);
    reveal();
  });
  return node;
}

// The first of the items, and a button for the others.
function someOf(key, items, most, noun, view) {
  const node = html("div", {});
  const draw = () => {
    const shown = opened.get(key) ? items : items.slice(0, most);
    const showAll = () => {
      opened.set(key, true);
      draw();
    };
    const label = `Show all ${plural(items.length, noun)}`;
    const button = shown.length < items.length && html("button", { click: showAll }, label);
    node.replaceChildren();
    fill(node, {}, [shown.map(view), button && html("p", {}, button)]);
  };
  draw();
  return node;
}

// A part of the page that `draw` makes again, if its `version` has changed. It keeps the focus on
// the element with the same data-key, and waits while some of its text is selected.
function region(version, view) {
  const node = html("div", { class: "region" });
  let drawn;
  node.draw = () => {
    const now = JSON.stringify(version());
    if (now === drawn) return;
    const selection = getSelection();
    if (!selection.isCollapsed && node.contains(selection.anchorNode)) {
      document.addEventListener("selectionchange", node.draw, { once: true });
      return;
    }
    drawn = now;
    const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
    node.replaceChildren();
    fill(node, {}, [view()]);
    if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  };
  return node;
}

function drawRegions() {
  for (const node of document.querySelectorAll(".region")) node.draw();
}
