// What all plots share. Places are in percent, so text keeps its size at any width.
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const percent = (place) => `${place.toFixed(2)}%`;
const legColour = (index) => `leg${index % 9}`;

// The metrics that muster's own kernel cases report, by their names.
const METRICS = new Map(
  Object.entries({
    max_error_over_bound: { title: "Greatest error", unit: "multiples of its bound", limit: 1 },
    mismatches: { title: "Wrong elements of bit-exact cases", unit: "elements", limit: 0 },
    sqnr_db: { title: "Signal to noise", unit: "dB", lowIsWorse: true },
    gflops: { title: "Arithmetic speed", unit: "GFLOP/s", lowIsWorse: true },
    gb_per_second: { title: "Memory speed", unit: "GB/s", lowIsWorse: true },
  }),
);
const numberOf = (value) => ({ inf: Infinity, "-inf": -Infinity })[value] ?? Number(value);

function brief(value) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "∞" : "−∞";
  const plain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e5);
  const rounded = Number(value.toPrecision(3));
  return plain ? String(rounded) : rounded.toExponential().replace("+", "");
}

// An axis from 0 to 100 that holds the values, with round ticks: pairs of a place and its label.
// What has no place on it, such as NaN, or zero among logarithms, gets one beyond either end.
function axisFor(values) {
  let [least, leastPositive, most] = [Infinity, Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite)) {
    [least, most] = [Math.min(least, value), Math.max(most, value)];
    if (value > 0) leastPositive = Math.min(leastPositive, value);
  }
  if (least > most) [least, most] = [0, 1];
  const logarithmic = least >= 0 && most / leastPositive > 100;
  const [scale, unscale] = logarithmic ? [Math.log10, (x) => 10 ** x] : [Number, Number];
  const from = logarithmic ? scale(leastPositive) : Math.min(least, 0);
  const to = logarithmic ? scale(most) : Math.max(most, 0);
  const quarter = to / 4 - from / 4 || 0.25;
  const unit = 10 ** Math.floor(Math.log10(logarithmic ? Math.max(quarter, 1) : quarter));
  const step = unit * ([1, 2, 5].find((times) => times * unit >= quarter) ?? 10);
  const low = Math.floor(from / step) * step;
  const steps = Math.ceil((to - low) / step) || 1;

  const isBelow = (value) => value === -Infinity || (logarithmic && value === 0);
  const isAbove = (value) => Number.isNaN(value) || value === Infinity;
  const [below, above] = [values.find(isBelow), values.filter(isAbove)];
  const [start, end] = [below === undefined ? 0 : 12, above.length > 0 ? 82 : 100];
  const onAxis = (scaled) => start + ((end - start) * (scaled - low)) / (steps * step);
  const ticks = Array.from({ length: steps + 1 }, (_, i) => low + step * i).map((scaled) => [
    onAxis(scaled),
    brief(unscale(scaled)),
  ]);
  if (below !== undefined) ticks.unshift([0, brief(below)]);
  if (above.length > 0) ticks.push([100, [...new Set(above.map(brief))].sort().join(", ")]);
  const place = (value) => (isBelow(value) ? 0 : isAbove(value) ? 100 : onAxis(scale(value)));
  return { place, ticks, logarithmic };
}

const upright = (place, style) =>
  svg("line", { x1: percent(place), x2: percent(place), y1: 0, y2: "100%", class: style });

// One row of a plot whose values run across: its name, and then its marks over the ticks' lines.
function strip(name, ticks, ...marks) {
  const lines = ticks.map(([place]) => upright(place));
  return html("div", { class: "strip" }, span("name", name), svg("svg", {}, lines, marks));
}

function axisView(ticks, title) {
  const labels = ticks.map(([place, text]) => svg("text", { x: percent(place), y: 13 }, text));
  const caption = html("p", { class: "faint" }, title);
  return html(
    "div",
    { class: "strip axis" },
    span("name"),
    html("div", {}, svg("svg", {}, labels), caption),
  );
}

function mark(tag, attributes, click, tip) {
  return svg(tag, { ...attributes, "data-opens": "", click }, svg("title", {}, tip));
}

const legend = (names) =>
  names.length > 1 &&
  html(
    "p",
    {},
    names.map((name, index) => name && [span(legColour(index), "●\u00a0"), name, "\u2003"]),
  );
