// One run: what needs attention first, and then everything.
const testsOfLegs = [];
let runningTests = [];
const isOver = () => !["running", "queued"].includes(data.run.status);

// Folds the news into `data`, which began as the first news.
function takeNews(news) {
  for (const instalment of news.tests) {
    for (const [leg, index, test] of instalment) {
      testsOfLegs[leg] ??= [];
      testsOfLegs[leg][index] = test;
    }
  }
  Object.assign(data, news, { tests: null });
  data.run.legs.forEach((leg, index) => {
    leg.tests = testsOfLegs[index] ?? [];
  });
  for (const test of runningTests) test.running = false;
  const found = (data.running ?? []).map(
    ({ leg, id }) => findTest(data.run.legs[leg].name, id).test,
  );
  runningTests = found.filter((test) => test && !test.outcome);
  for (const test of runningTests) test.running = true;
}

// A run whose legs all wait is stored as running.
function statusOf({ status, legs }) {
  const has = (own) => legs.some((leg) => leg.status === own);
  return status === "running" && has("queued") && !has("running") ? "queued" : status;
}

function timeOf(run) {
  if (isOver()) return run.wall_seconds > 0 && duration(run.wall_seconds);
  const open = run.legs.filter((leg) => ["running", "queued"].includes(leg.status));
  const left = Math.max(0, ...open.map((leg) => leg.remaining_seconds));
  return [
    data.seconds > 0 && `${duration(Math.floor(data.seconds))} so far`,
    left > 0 && `, about ${duration(Math.ceil(left))} left`,
  ];
}

function headView(run) {
  document.title = `${run.run ?? "muster"} ${statusOf(run)}`;
  const withheld = run.legs.filter((leg) => leg.status === "withheld").length;
  const pills = [
    statusPill(statusOf(run), !isOver() && span("if-stale", "last seen ")),
    run.rerun_of && causeOf(run),
    run.status !== "withheld" &&
      withheld > 0 &&
      span("pill faint", `${plural(withheld, "leg")} withheld`),
    run.legs.some((leg) => leg.simulated) && span("pill faint", "simulated hardware"),
  ];
  const facts = [
    run.project && projectLink(run.project),
    !run.rerun_of && causeOf(run),
    run.ref,
    run.commit?.slice(0, 12),
    timeOf(run),
  ];
  return [
    heading(joined([run.run, ...pills], " ")),
    html("p", { id: "facts", class: "faint" }, joined(facts, " · ")),
  ];
}

// Each part is drawn again only if what it shows may have changed.
const logVersion = () => data.position;
const testsVersion = () => [data.position, runningTests.map((test) => test.id)].join();
const clockVersion = () => [data.position, data.seconds];
const problemsVersion = () => {
  const { status, problems, failures, legs } = data.run;
  return [status, problems, failures, legs.map((leg) => [leg.status, leg.errors, leg.missing])];
};
const notesVersion = () => [isOver(), data.run.legs.map((leg) => [leg.warnings, leg.summary])];

function draw() {
  drawRegions();
  showViewedTest();
}

takeNews(data);
main.append(
  region(clockVersion, () => headView(data.run)),
  region(problemsVersion, () => problemsView(data.run)),
  region(testsVersion, () => legsView(data.run)),
  region(clockVersion, () => runningView(data.run, data.running)),
  region(notesVersion, () => notesView(data.run)),
  gridView(testsVersion),
  region(logVersion, () => reuseView(data.run)),
  region(logVersion, () => metricsView(data.run.legs)),
  region(logVersion, () => timelineView(data.run, data.seconds)),
);
draw();
addEventListener("hashchange", draw);
if (["q", "show", "in", "cause"].some(viewed)) document.getElementById("grid").scrollIntoView();

if (served && !isOver()) {
  const take = (news) => {
    // The coordinator was restored from a backup, and has another log.
    if (news.position < data.position || (news.run ?? data.run).submitted !== data.run.submitted) {
      location.reload();
      return false;
    }
    takeNews(news);
    draw();
    return !isOver();
  };
  keepFresh(1, take, logVersion);
}
