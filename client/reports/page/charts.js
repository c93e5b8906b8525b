// Plots of metrics, and the timeline. Marks that would share a pixel are drawn once.
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const ROW = 18;
const legColour = (index) => `leg${index % 6}`;
const shorten = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function mark(tag, attributes, leg, test, tip) {
  return svg(
    tag,
    { ...attributes, "data-opens": "", click: () => openTest(leg, test) },
    svg("title", {}, tip),
  );
}

// `ticks` are pairs of a position and its label.
function chart(label, width, left, names, ticks, marks) {
  const bottom = names.length * ROW;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${bottom + 20}`, role: "img", "aria-label": label },
    ticks.map(([x, text]) => [
      svg("line", { x1: x, x2: x, y1: 0, y2: bottom }),
      svg("text", { x, y: bottom + 14, "text-anchor": "middle" }, text),
    ]),
    names.map((name, row) =>
      svg("text", { x: left - 10, y: row * ROW + 13, "text-anchor": "end" }, shorten(name, 32)),
    ),
    marks,
  );
}

function legend(legs, has) {
  return html(
    "p",
    {},
    legs.map((leg, index) => has(leg) && [span(legColour(index), "● "), legTitle(leg), "\u2003"]),
  );
}

// One row for each family of tests: a kernel on a backend, or a test with its parameters.
function metricPlot(legs, metric) {
  const points = legs.flatMap((leg, index) =>
    leg.tests
      .filter((test) => Number.isFinite(test.metrics?.[metric]))
      .map((test) => ({ leg, index, test, value: test.metrics[metric] })),
  );
  if (points.length === 0) return null;
  const familyOf = (id) =>
    id.includes("::") ? id.split("[")[0] : id.split("/").slice(0, 2).join("/");
  const families = [...new Set(points.map(({ test }) => familyOf(test.id)))].sort().slice(0, 60);
  const values = points.map(({ value }) => value).sort((a, b) => a - b);
  const logarithmic = values[0] > 0 && values.at(-1) / values[0] > 100;
  const [scale, unscale] = logarithmic ? [Math.log10, (x) => 10 ** x] : [Number, Number];
  const least = scale(logarithmic ? values[0] : Math.min(values[0], 0));
  const quarter = (scale(values.at(-1)) - least || 1) / 4;
  const unit = logarithmic ? 1 : 10 ** Math.floor(Math.log10(quarter));
  const step = unit * ([1, 2, 5].find((times) => times * unit >= quarter) ?? 10);
  const low = Math.floor(least / step) * step;
  const steps = Math.ceil((scale(values.at(-1)) - low) / step) || 1;
  const range = steps * step;
  const drawn = new Map();
  for (const { leg, index, test, value } of points) {
    const [row, cx] = [
      families.indexOf(familyOf(test.id)),
      Math.round(210 + (330 * (scale(value) - low)) / range),
    ];
    const colour = isFailure(test.outcome) ? "bad" : legColour(index);
    const key = `${row} ${cx >> 1} ${colour}`;
    if (row < 0 || drawn.has(key)) continue;
    drawn.set(
      key,
      mark(
        "circle",
        { cx, cy: row * ROW + 9, r: 3.5, class: colour, opacity: test.reused_from ? 0.25 : 0.7 },
        leg,
        test,
        `${test.id}: ${value}${test.reused_from ? `, measured in ${test.reused_from}` : ""}`,
      ),
    );
  }
  const ticks = Array.from({ length: steps + 1 }, (_, i) => [
    210 + (330 * i) / steps,
    Number(unscale(low + step * i).toPrecision(3)),
  ]);
  return html(
    "div",
    {},
    html("h3", {}, metric, logarithmic && span("faint", " (logarithmic)")),
    chart(metric, 570, 210, families, ticks, [...drawn.values()]),
  );
}

function metricsView(legs) {
  const names = new Set(
    legs.flatMap((leg) => leg.tests.flatMap((test) => Object.keys(test.metrics ?? {}))),
  );
  const usual = ["max_error_over_bound", "sqnr_db", "gflops", "gb_per_second"].filter((name) =>
    names.has(name),
  );
  const shown = usual.length > 0 ? usual : [...names].slice(0, 4);
  return (
    names.size > 0 &&
    section(
      "metrics",
      "Error and speed",
      legend(legs, (leg) => leg.tests.some((test) => test.metrics)),
      html(
        "div",
        { class: "plots" },
        shown.map((name) => metricPlot(legs, name)),
      ),
    )
  );
}

function timelineView(run) {
  const [left, width, mostLanes] = [210, 910, 64];
  const lanes = new Map();
  let end = run.wall_seconds || 0.001;
  run.legs.forEach((leg, index) => {
    for (const test of leg.tests) {
      for (const attempt of test.attempts.filter((one) => "began" in one)) {
        const name = `${attempt.worker} #${attempt.slot}`;
        if (!lanes.has(name)) lanes.set(name, []);
        lanes.get(name).push({ leg, index, test, attempt });
        end = Math.max(end, attempt.began + attempt.seconds);
      }
    }
  });
  if (lanes.size === 0) return null;
  const names = [...lanes.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const all = [...lanes.values()].flat();
  const busy = all.reduce((sum, { attempt }) => sum + attempt.seconds, 0);
  const first = all.reduce((least, { attempt }) => Math.min(least, attempt.began), end);
  const longest = all.reduce((a, b) => (b.attempt.seconds > a.attempt.seconds ? b : a));
  const marks = names.slice(0, mostLanes).map((name, row) => {
    const drawn = new Map();
    for (const { leg, index, test, attempt } of lanes.get(name)) {
      const [x, length] = [left + (width * attempt.began) / end, (width * attempt.seconds) / end];
      const colour = isFailure(attempt.outcome) ? "bad" : legColour(index);
      const key = `${colour} ${x >> 1} ${length >> 1}`;
      if (drawn.has(key)) continue;
      const shape = {
        x,
        y: row * ROW + 2,
        width: Math.max(length - 0.7, 1.5),
        height: ROW - 4,
        class: colour,
      };
      drawn.set(key, mark("rect", shape, leg, test, `${test.id}: ${duration(attempt.seconds)}`));
    }
    return [...drawn.values()].sort((a, b) => a.matches(".bad") - b.matches(".bad"));
  });
  const ticks = [0, 1, 2, 3, 4].map((i) => [left + (width * i) / 4, duration((end * i) / 4)]);
  return section(
    "timeline",
    "Where the time went",
    html(
      "p",
      {},
      `The first test began after ${duration(first)}. `,
      `Tests filled ${Math.round((100 * busy) / end / lanes.size)}% of ${plural(lanes.size, "slot")}`,
      lanes.size > mostLanes && `, of which ${mostLanes} are shown`,
      `; the gaps are waiting, set-up and start-up. The longest took ${duration(longest.attempt.seconds)}: `,
      html(
        "button",
        { class: "link", click: () => openTest(longest.leg, longest.test) },
        longest.test.id,
      ),
    ),
    legend(run.legs, (leg) => leg.tests.length > 0),
    chart("Attempts by slot and time", 1160, left, names.slice(0, mostLanes), ticks, marks),
  );
}
