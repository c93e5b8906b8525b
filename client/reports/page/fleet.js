// The coordinator's home page: its workers and its runs.
const STATUSES = ["passed", "failed", "running", "queued", "incomplete", "withheld", "cancelled"];
const EVENTS = [
  "push",
  "pull_request",
  "merge_queue",
  "schedule",
  "manual",
  "other",
  "rerun",
  "bisect",
];

// Each state that its legs are in, with their names unless there are many.
function legsOf(run) {
  const states = [...Map.groupBy(run.legs, (leg) => leg.status)].map(([status, legs]) => {
    const names =
      legs.length > 2 ? plural(legs.length, "leg") : legs.map((leg) => leg.name).join(", ");
    const title = visible(legs.map((leg) => `${leg.name} ${leg.reason}`).join("\n"));
    return html("span", { class: STATUS_TONES[status] ?? "doubt", title }, `${names} ${status}`);
  });
  return joined([...states, run.legs.some((leg) => leg.simulated) && "simulated"], "; ");
}

function runRow(run) {
  return [
    span("unbroken", runLink(run.run)),
    statusPill(
      run.status,
      ["running", "queued"].includes(run.status) && span("if-stale", "last seen "),
    ),
    projectLink(run.project),
    originOf(run),
    legsOf(run),
    whenOf(run),
    run.wall_seconds > 0 && span("unbroken", duration(run.wall_seconds)),
  ];
}

function choice(name, values) {
  const option = (value) =>
    html(
      "option",
      { value, selected: value === parameters.get(name) && "" },
      words(value) || `any ${name}`,
    );
  const change = (event) => event.target.form.submit();
  return html("select", { name, "aria-label": name, change }, ["", ...values].map(option));
}

function runsView() {
  const titles = ["run", "status", "project", "cause", "legs", "submitted", "time"];
  return [
    data.runs.length > 0
      ? table(titles, data.runs.map(runRow), 900)
      : html("p", {}, "No run was found."),
    pager(""),
  ];
}

main.append(
  parameters.size > 0 ? heading("runs") : html("h1", {}, "muster"),
  region(
    () => data.workers,
    () => workersView(data.workers),
  ),
  section(
    "runs",
    data.project ? ["Runs of ", projectLink(data.project)] : "Runs",
    filterForm(
      ["project"],
      searchField("Run, project, branch, commit or #number"),
      choice("status", STATUSES),
      choice("event", EVENTS),
    ),
    region(() => [data.runs, data.older], runsView),
  ),
);
stayFresh(2);
