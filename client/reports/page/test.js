// One test's past: its results, its time and its metrics, run by run.
const runs = data.runs.filter((run) => run.results.length > 0);
const legNames = [...new Set(runs.flatMap((run) => run.results.map((result) => result.leg)))];
const viewOf = (result) => ({ leg: result.leg, test: result.id });

// Runs go across, oldest first. A reused result was not measured in its run, and is left out.
function trendPlot(name, read) {
  const { title = name, unit = name, limit } = METRICS.get(name) ?? {};
  const across = (index) => (runs.length > 1 ? 100 - (100 * index) / (runs.length - 1) : 50);
  const points = runs.flatMap((run, index) =>
    run.results
      .filter((result) => !result.reused_from && read(result) !== undefined)
      .map((result) => ({ run, result, x: across(index), value: numberOf(read(result)) })),
  );
  if (points.length === 0) return null;
  const values = points.map((point) => point.value);
  const { place, ticks, logarithmic } = axisFor(limit === undefined ? values : [...values, limit]);
  const up = (height) => percent(100 - height);
  const level = (height, style) =>
    svg("line", { x1: 0, x2: "100%", y1: up(height), y2: up(height), class: style });
  const lineOfLeg = (leg, index) => {
    const own = points.filter((point) => point.result.leg === leg);
    const ends = (point, end) => ({
      [`x${end}`]: percent(point.x),
      [`y${end}`]: up(place(point.value)),
    });
    const style = `trend ${legColour(index)}`;
    return own
      .slice(1)
      .map((to, i) => svg("line", { ...ends(own[i], 1), ...ends(to, 2), class: style }));
  };
  const dot = ({ run, result, x, value }) => {
    const style = isFailure(result.outcome) ? "bad" : legColour(legNames.indexOf(result.leg));
    const open = () => location.assign(runLink(run.run, "", viewOf(result)).href);
    const shape = { cx: percent(x), cy: up(place(value)), r: 4, class: style };
    return mark("circle", shape, open, `${run.run}, ${result.leg}: ${brief(value)}`);
  };
  return html(
    "figure",
    { "data-metric": name },
    html(
      "h3",
      {},
      title,
      unit !== title && span("faint", ` in ${unit}`),
      logarithmic && span("faint", ", logarithmic"),
    ),
    svg(
      "svg",
      { class: "over-time", role: "img", "aria-label": `${name} by run` },
      ticks.map(([height, text]) => [
        level(height),
        svg("text", { x: -8, y: up(height), dy: 4 }, text),
      ]),
      limit !== undefined && level(place(limit), "limit"),
      legNames.map(lineOfLeg),
      points.map(dot),
    ),
    html(
      "p",
      { class: "ends faint" },
      span("", runLink(runs.at(-1).run)),
      span("", "runs, oldest first"),
      span("", runLink(runs[0].run)),
    ),
  );
}

function resultRow(run, result) {
  const pill = span(`pill ${toneOf(result)}`, stateOf(result));
  return [
    span("unbroken", runLink(run.run, run.run, viewOf(result))),
    [pill, result.reused_from && [" from ", runLink(result.reused_from)]],
    result.leg,
    originOf(run),
    whenOf(run),
    "seconds" in result && span("unbroken", duration(result.seconds)),
    result.message && html("code", {}, result.message),
  ];
}

const metricNames = new Set(
  runs.flatMap((run) => run.results.flatMap((one) => Object.keys(one.metrics))),
);
const rows = runs.flatMap((run) => run.results.map((result) => resultRow(run, result)));
const onlyMain = parameters.has("main");
const here = { project: data.project, id: data.id };
const scope = `the ${plural(data.runs.length, "run")}${onlyMain ? " of main" : ""} on this page`;

document.title = visible(data.id);
fill(main, {}, [
  heading(projectLink(data.project)),
  html("h2", { class: "id" }, data.id),
  data.records.length > 0 &&
    section("record", "Over all runs", recordsTable(data.records, false), lettersKey()),
  section(
    "trends",
    `It is in ${figure(runs.length)} of ${scope}`,
    html(
      "p",
      {},
      link("test", { ...here, main: onlyMain ? "" : "1" }, onlyMain ? "All runs" : "Only main"),
    ),
    legend(legNames),
    html(
      "div",
      { class: "plots" },
      trendPlot("seconds", (result) => result.seconds),
      [...metricNames]
        .sort()
        .map((name) =>
          trendPlot(name, ({ metrics }) =>
            Object.hasOwn(metrics, name) ? metrics[name] : undefined,
          ),
        ),
    ),
  ),
  section(
    "results",
    "Results",
    rows.length > 0 &&
      table(["run", "result", "leg", "cause", "submitted", "time", "message"], rows, 900),
    pager("test"),
  ),
]);
