// One run: what needs attention first, and then everything.
const { run, served } = data;
const MOST = 100;

function cutList(items, view) {
  return html(
    "ul",
    {},
    items.slice(0, MOST).map((item) => html("li", {}, view(item))),
    items.length > MOST && html("li", { class: "faint" }, `and ${items.length - MOST} more`),
  );
}

// What it holds is made when it is first opened.
function disclosure(summary, content, open) {
  const node = html(
    "details",
    open ? { open: "" } : {},
    html("summary", {}, summary),
    open && content(),
  );
  if (!open) node.addEventListener("toggle", () => fill(node, {}, [content()]), { once: true });
  return node;
}

function memberOf({ leg: name, id, where }) {
  const leg = run.legs.find((one) => one.name === name);
  leg.byId ??= new Map(leg.tests.map((test) => [test.id, test]));
  return { leg, test: leg.byId.get(id), where };
}

function problemView(problem, index) {
  const first = memberOf(problem.tests[0]).test;
  const summary = [
    span(`pill ${toneOf(first)}`, words(problem.verdict)),
    html("b", {}, plural(problem.tests.length, "failure")),
    html("code", {}, problem.title),
    problem.where && html("b", {}, problem.where),
  ];
  return disclosure(
    summary,
    () => [
      attemptView(first.attempts.findLast((attempt) => isFailure(attempt.outcome))),
      cutList(problem.tests, (entry) => {
        const { leg, test, where } = memberOf(entry);
        return [
          html("button", { class: "link", click: () => openTest(leg, test) }, test.id),
          " ",
          span(
            "faint",
            [legTitle(leg), !problem.where && where, test.evidence?.text]
              .filter(Boolean)
              .join(" · "),
          ),
        ];
      }),
    ],
    index === 0 && toneOf(first) === "bad",
  );
}

function problemsView() {
  const problems = run.problems ?? [];
  const failures = problems.reduce((sum, problem) => sum + problem.tests.length, 0);
  const errors = run.legs.flatMap((leg) =>
    leg.errors.map((error) =>
      disclosure(
        [
          span(error.excused ? "pill" : "pill bad", `${error.kind} error`),
          html("b", {}, legTitle(leg)),
          html("code", {}, error.message.split("\n")[0]),
          error.evidence && span("faint", `${error.verdict}: ${error.evidence.text}`),
        ],
        () => attemptView(error),
      ),
    ),
  );
  const title =
    failures > 0
      ? `${plural(failures, "failure")} with ${plural(problems.length, "cause")}`
      : "Errors";
  return (
    errors.length + failures > 0 &&
    section("problems", title, errors, problems.slice(0, 5 * MOST).map(problemView))
  );
}

function notesView() {
  const notes = [
    ...run.legs.flatMap((leg) =>
      (leg.audit?.missed ?? []).map((id) => [
        span("pill bad", "reuse missed a failure"),
        ` ${legTitle(leg)}: ${id} would have been reused, and has failed`,
      ]),
    ),
    ...(run.warnings ?? []),
    ...run.legs.flatMap((leg) => leg.warnings.map((warning) => `${legTitle(leg)}: ${warning}`)),
    ...(run.rules ?? []).map(
      ({ rule, reason, message }) => `The rule at ${rule} (${reason}): ${message}`,
    ),
  ];
  const missing = run.legs
    .filter((leg) => leg.missing)
    .map((leg) =>
      disclosure(
        [
          span("pill doubt", "missing"),
          `${plural(leg.missing.length, "test")} passed on main and did not run on ${legTitle(leg)}`,
        ],
        () => cutList(leg.missing, ({ id, now }) => [span("id", id), " ", span("faint", now)]),
      ),
    );
  return (
    notes.length + missing.length > 0 &&
    section(
      "notes",
      "Notes",
      missing,
      cutList(notes, (note) => note),
    )
  );
}

function legRow(leg) {
  const counts = new Map();
  for (const test of leg.tests) counts.set(stateOf(test), (counts.get(stateOf(test)) ?? 0) + 1);
  return [
    leg.name,
    (leg.simulated ? "simulated " : "") + leg.hardware,
    statusPill(leg.status),
    leg.hardware && duration(leg.seconds),
    [...[...counts].map(([state, count]) => `${count.toLocaleString("en")} ${state}`), leg.reason]
      .filter(Boolean)
      .join(", "),
    span(
      "faint",
      Object.entries(leg.versions)
        .map((entry) => entry.join(" "))
        .join(", "),
    ),
  ];
}

document.title = `${run.run ?? "muster"} ${run.status}`;
fill(main, {}, [
  html(
    "h1",
    {},
    served && [html("a", { href: ".." }, "muster"), " / "],
    run.run,
    " ",
    statusPill(run.status),
    " ",
    run.legs.some((leg) => leg.simulated) && span("pill faint", "simulated hardware"),
  ),
  html(
    "p",
    { class: "faint" },
    [
      run.project,
      words(run.event ?? ""),
      run.ref,
      run.commit,
      run.wall_seconds > 0 && duration(run.wall_seconds),
    ]
      .filter(Boolean)
      .join(" · "),
  ),
  problemsView(),
  section(
    "legs",
    "Legs",
    table(["leg", "hardware", "status", "time", "tests", "versions"], run.legs.map(legRow)),
  ),
  notesView(),
  gridView(run.legs),
  metricsView(run.legs),
  timelineView(run),
]);
