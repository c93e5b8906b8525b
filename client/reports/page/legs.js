// Each leg's state and progress, the tests that are running, and why tests were not reused.
function countsOf(leg, nameOf) {
  const counts = new Map();
  for (const test of leg.tests) {
    const name = nameOf(test);
    if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return counts;
}

function progressOf(leg) {
  if (leg.status !== "running") return leg.hardware && duration(leg.seconds);
  if (leg.tests.length === 0) return "starting";
  const done = leg.tests.reduce((count, test) => count + (test.outcome ? 1 : 0), 0);
  const left = leg.remaining_seconds;
  return [
    html("progress", { value: done, max: leg.tests.length, "aria-label": `${leg.name}'s tests` }),
    ` ${figure(done)} of ${figure(leg.tests.length)}, `,
    left === undefined ? "time left not known yet" : `about ${duration(Math.ceil(left) || 1)} left`,
  ];
}

function legRow(leg) {
  const states = countsOf(leg, stateOf);
  const filterOf = (state) => (state in GROUPS ? `just ${state}` : state);
  const counts = [...states].map(([state, count]) =>
    gridLink({ show: filterOf(state), in: leg.name }, `${figure(count)} ${state}`),
  );
  const versions = Object.entries(leg.versions).map((entry) => entry.join(" "));
  return [
    leg.name,
    statusPill(leg.status),
    (leg.simulated ? "simulated " : "") + leg.hardware,
    progressOf(leg),
    joined([...counts, leg.reason], ", "),
    versions.length > 0 && span("faint", versions.join(", ")),
  ];
}

function legsView(run) {
  const titles = ["leg", "status", "hardware", "time", "tests", "versions"];
  return section("legs", "Legs", table(titles, run.legs.map(legRow)));
}

function runningView(run, running = []) {
  const view = ({ leg, id, worker, seconds, usual_seconds: usual }) =>
    html(
      "p",
      {},
      html(
        "b",
        { class: seconds > Math.max(3 * usual, 10) && "doubt" },
        `${duration(Math.floor(seconds))} `,
      ),
      testLink(run.legs[leg], { id }),
      span(
        "faint",
        ` ${legTitle(run.legs[leg])} on ${worker}`,
        usual !== undefined && `, usually ${duration(usual)}`,
      ),
    );
  const oldest = running.toSorted((a, b) => b.seconds - a.seconds);
  return (
    running.length > 0 &&
    section("running", "Running now", someOf("running", oldest, 8, "running test", view))
  );
}

function reuseView(run) {
  const view = (leg) => {
    const causes = [...countsOf(leg, (test) => test.why)].sort((a, b) => b[1] - a[1]);
    const sources = [...countsOf(leg, (test) => test.reused_from).keys()].join(", ");
    const text = `${legTitle(leg)} reused ${figure(leg.reused)} of ${plural(leg.tests.length, "test")}`;
    return [
      html("h3", {}, withRunLinks(text + (sources && `, from ${sources}`))),
      someOf(`reuse ${leg.name}`, causes, 5, "cause", ([why, count]) =>
        html("p", {}, `${figure(count)} ran: `, withRunLinks(why)),
      ),
    ];
  };
  const legs = run.legs.filter((leg) => "reused" in leg && leg.tests.length > 0);
  return legs.length > 0 && section("reuse", "Reuse", legs.map(view));
}
