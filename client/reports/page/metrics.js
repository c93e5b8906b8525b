// Plots of the tests' metrics, with the worst case first.
// Dots are so far apart, in percent, that even on a phone none covers another's middle.
const DOT_ROOM = 2.5;

// A kernel on a backend, or a test with its parameters.
const familyOf = (id) =>
  id.includes("::") ? id.split("[")[0] : id.split("/").slice(0, 2).join("/");

// Failures first, and then by value. NaN is the worst of all.
function pointsOf(legs, name, lowIsWorse) {
  const points = [];
  legs.forEach((leg, index) => {
    for (const test of leg.tests) {
      if (!test.metrics || !Object.hasOwn(test.metrics, name)) continue;
      const value = numberOf(test.metrics[name]);
      const badness = Number.isNaN(value) ? Infinity : lowIsWorse ? -value : value;
      points.push({ leg, index, test, value, badness, failed: isFailure(test.outcome) });
    }
  });
  return points.sort((a, b) => b.failed - a.failed || Math.sign(b.badness - a.badness) || 0);
}

// A dot is the worst of the points near it, and opens that one.
function dotsOf(points, place) {
  const dots = [];
  for (const point of points) {
    const x = place(point.value);
    const near = dots.find((dot) => Math.abs(dot.x - x) < DOT_ROOM);
    if (near) near.others++;
    else dots.push({ ...point, x, others: 0 });
  }
  return dots.reverse().map(({ leg, index, test, value, failed, x, others }) => {
    const shape = { cx: percent(x), cy: "50%", r: 4, opacity: test.reused_from ? 0.35 : 0.9 };
    const tip = [
      `${test.id}: ${brief(value)}`,
      test.reused_from && `, measured in ${test.reused_from}`,
      others > 0 && `, the worst of ${figure(others + 1)} here`,
    ];
    const style = failed ? "bad" : legColour(index);
    return mark("circle", { ...shape, class: style }, () => openTest(leg, test), tip);
  });
}

function metricPlot(legs, name) {
  const known = METRICS.get(name);
  const { title = name, unit, limit, lowIsWorse } = known ?? {};
  const points = pointsOf(legs, name, lowIsWorse);
  const values = points.map((point) => point.value);
  const { place, ticks, logarithmic } = axisFor(limit === undefined ? values : [...values, limit]);
  const several = points.some((point) => point.leg !== points[0].leg);
  const rows = new Map();
  for (const point of points) {
    const row = familyOf(point.test.id) + (several ? ` · ${legTitle(point.leg)}` : "");
    if (!rows.has(row)) rows.set(row, []);
    rows.get(row).push(point);
  }
  const rowView = ([row, own]) =>
    strip(
      viewLink({ leg: own[0].leg.name, test: own[0].test.id }, { title: visible(row) }, row),
      ticks,
      limit !== undefined && upright(place(limit), "limit"),
      dotsOf(own, place),
    );
  const caption = [
    unit ? `${name}, in ${unit}` : name,
    logarithmic && ", logarithmic",
    limit !== undefined && [". ", span("bad", `┆ The limit is ${limit}.`)],
  ];
  const worst = points[0];
  return html(
    "figure",
    { "data-metric": name },
    html("h3", {}, title),
    html(
      "p",
      { class: "worst" },
      known || worst.failed ? "Worst: " : "Highest: ",
      html("b", { class: worst.failed && "bad" }, brief(worst.value)),
      " in ",
      testLink(worst.leg, worst.test),
    ),
    axisView(ticks, caption),
    someOf(`plot ${name}`, [...rows], 12, "row", rowView),
  );
}

function metricsView(legs) {
  const names = new Set();
  for (const leg of legs) {
    for (const test of leg.tests) {
      for (const name in test.metrics) {
        if (name !== "mismatches" || test.metrics[name] !== 0) names.add(name);
      }
    }
  }
  if (names.size === 0) return null;
  const usual = [...METRICS.keys()].filter((name) => names.has(name));
  const shown = usual.length > 0 ? usual : [...names].slice(0, 4);
  const others = [...names].filter((name) => !shown.includes(name));
  const plots = shown.map((name) => metricPlot(legs, name));
  return section(
    "metrics",
    "Error and speed",
    html("div", { class: "plots" }, plots),
    someOf("metrics", others, 6, "other metric", (name) =>
      disclosure(`metric ${name}`, name, () => metricPlot(legs, name)),
    ),
  );
}
