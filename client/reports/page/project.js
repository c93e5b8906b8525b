// One project: the health of main by commit and leg, and its flakiest and slowest tests.
function healthCell(run, name) {
  const leg = run.legs.find((one) => one.name === name);
  if (!leg) return null;
  const { failed = 0, crashed = 0, timed_out = 0, excused = 0, flaky = 0 } = leg.counts;
  const blocking = failed + crashed + timed_out - excused;
  const count = leg.status === "failed" && blocking > 0 && `${figure(blocking)} `;
  const view = { in: name, ...(count && { show: "blocking" }) };
  const notes = [flaky > 0 && `${figure(flaky)} flaky`, leg.simulated && "simulated"];
  return [
    runLink(run.run, statusPill(leg.status, count), view),
    " ",
    span("faint", joined(notes, ", ")),
  ];
}

function healthView() {
  const names = [...new Set(data.runs.flatMap((run) => run.legs.map((leg) => leg.name)))];
  const row = (run) => [
    joined(
      [
        shortCommit(run.commit),
        runLink(run.run),
        run.rerun_of && causeOf(run),
        span("faint", whenOf(run)),
      ],
      " ",
    ),
    ...names.map((name) => healthCell(run, name)),
  ];
  if (data.runs.length === 0 && !data.older) return html("p", {}, "No push to main was found.");
  return [
    table(["commit", ...names], data.runs.map(row), 350 + 130 * names.length),
    pager("project"),
  ];
}

function recordsView(id, title, records, none) {
  return section(id, title, records ? recordsTable(records, true) : html("p", {}, none));
}

const { tests, flakiest, slowest } = data.history;
const searched = parameters.get("q");
const among = searched ? " of those" : "";
const health = section(
  "health",
  "Main, by commit and leg",
  region(() => data.runs, healthView),
);

document.title = visible(data.project);
fill(main, {}, [
  heading(data.project),
  html(
    "p",
    {},
    joined(
      [
        link("", { project: data.project }, "All its runs"),
        html("a", { href: "#flakiest" }, "Flakiest tests"),
        html("a", { href: "#slowest" }, "Slowest tests"),
      ],
      " · ",
    ),
  ),
  filterForm(["project"], searchField("Find a test by a part of its id")),
  searched && [
    recordsView("found", `Tests with “${searched}”`, tests, "None has that. Letter case counts."),
    tests?.length === 20 && html("p", {}, "These are the first 20. Give more of the id."),
  ],
  !searched && health,
  recordsView("flakiest", `Flakiest${among}`, flakiest, "No test has been flaky."),
  recordsView("slowest", `Slowest${among}`, slowest, "No test has been timed."),
  lettersKey(),
]);
stayFresh(3);
