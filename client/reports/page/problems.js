// What keeps a run from passing, and why; and then what does not. Each takes only a few lines until
// it is opened, so that the first screen shows them all.
const MOST_LISTED = 20;

function list(key, items, noun, view) {
  return someOf(key, items, MOST_LISTED, noun, (item) => html("p", {}, view(item)));
}

// `what` and `why` are its summary. `rank` is 0 if it blocks, 1 if it only leaves the run without
// an answer, and 2 if it does neither.
function item(rank, key, label, what, why, content) {
  const tone = rank === 0 ? "bad" : "doubt";
  const summary = [
    span(`pill ${tone}`, label),
    what,
    why.map((line) => line && span("line", line)),
  ];
  return { rank, key, summary, content };
}

const FLAG_OF_FLAKES = "--fail-on-flaky makes it block";

function reasonOf(test) {
  const rule = {
    flaky: blocks(test) && FLAG_OF_FLAKES,
    broken_on_main: blocks(test) && "it blocks, since this run is of main itself",
  }[test.verdict];
  return joined([test.evidence && withRunLinks(test.evidence.text), rule], "; ");
}

function problemItem(problem) {
  const members = problem.tests.map((one) => ({ ...one, ...findTest(one.leg, one.id) }));
  const { leg, test } = members[0];
  const failure = test.attempts.findLast((attempt) => isFailure(attempt.outcome));
  const facts = [
    problem.count > 1 && html("b", {}, `and ${figure(problem.count - 1)} more`),
    failure.outcome !== "failed" && html("b", {}, words(failure.outcome)),
    problem.where ? html("b", {}, problem.where) : data.run.legs.length > 1 && legTitle(leg),
    "rank" in failure && `rank ${failure.rank}`,
  ];
  const key = `${problem.verdict} ${test.cause || test.id}`;
  const memberView = (member) => [
    testLink(member.leg, member.test),
    span("faint", " ", joined([legTitle(member.leg), !problem.where && member.where], " · ")),
  ];
  return item(
    blocks(test) ? 0 : 2,
    key,
    problem.verdict === "known" ? "quarantined" : words(problem.verdict),
    [testLink(leg, test), " ", joined(facts, " · ")],
    [
      html("code", {}, problem.title),
      test.evidence || blocks(test) ? span("faint", reasonOf(test)) : "",
    ],
    () => [
      attemptView(failure),
      rerunView(test),
      problem.count > 1 && members.map((member) => html("p", {}, memberView(member))),
      problem.count > members.length &&
        html("p", {}, gridLink({ cause: key }, `All ${figure(problem.count)} with this cause`)),
    ],
  );
}

function errorItem(leg, error, index) {
  const verdict = error.verdict && [
    words(error.verdict),
    error.evidence && [": ", withRunLinks(error.evidence.text)],
  ];
  const lines = visible(error.message).trim().split("\n");
  return item(
    error.excused ? 2 : error.kind === "fleet" ? 1 : 0,
    `error ${leg.name} ${index}`,
    `${error.kind} error`,
    html("b", {}, legTitle(leg)),
    [
      html("code", {}, lines[0], lines.length > 1 && ` … ${lines.at(-1).replace(/^E +/, "")}`),
      verdict && span("faint", verdict),
    ],
    () => attemptView(error),
  );
}

function missingItem(leg) {
  const fails = data.run.fail_on_missing;
  const text = `${plural(leg.missing.length, "test")} passed on main and did not run on ${legTitle(leg)}`;
  const key = `missing ${leg.name}`;
  return item(
    fails ? 0 : 2,
    key,
    "missing",
    text,
    [
      [span("id", leg.missing[0].id), leg.missing.length > 1 && ", …"],
      fails && span("faint", "--fail-on-missing makes it block"),
    ],
    () =>
      list(`${key} tests`, leg.missing, "test", (one) => [span("id", one.id), ` is ${one.now}`]),
  );
}

function interruptedItem(leg, test) {
  const attempt = test.attempts.at(-1);
  const why = `It had run for ${duration(attempt.seconds)} on ${attempt.worker} when the run was cancelled.`;
  return item(1, `held ${leg.name} ${test.id}`, "interrupted", testLink(leg, test), [why], () => [
    attemptView(attempt),
    rerunView(test),
  ]);
}

// A leg that has given no answer, where no error of its own says why.
function unansweredItem(leg) {
  const forgiven = leg.status === "unavailable" && data.run.status === "passed";
  const told = leg.errors.some((error) => error.kind === "fleet" && error.message === leg.reason);
  if (told || !["incomplete", "unavailable"].includes(leg.status)) return [];
  const title = html("b", {}, legTitle(leg));
  return item(forgiven ? 2 : 1, `leg ${leg.name}`, leg.status, title, [leg.reason]);
}

function itemsOf(run) {
  const absent = "main has this leg, and --fail-on-missing makes its absence block";
  return [
    ...run.legs.flatMap((leg) => leg.errors.map((error, index) => errorItem(leg, error, index))),
    ...run.problems.map(problemItem),
    ...run.legs.filter((leg) => leg.missing).map(missingItem),
    ...(run.missing_legs ?? []).map((name) => item(0, name, "missing leg", name, [absent])),
    ...run.legs.flatMap((leg) =>
      leg.tests
        .filter((test) => test.outcome === "not_run" && wasInterrupted(test))
        .map((test) => interruptedItem(leg, test)),
    ),
    ...run.legs.flatMap(unansweredItem),
  ];
}

// Such as "3 failures, 1 flaky test and 1 error", of those that block or of the others.
function tally(run, blocking) {
  const counts = { failure: 0, "flaky test": 0, error: 0, "missing test": 0, "missing leg": 0 };
  for (const { verdict, excused, tests } of Object.values(run.failures)) {
    const flaky = verdict === "flaky";
    if ((flaky ? run.fail_on_flaky : !excused) === blocking) {
      counts[flaky ? "flaky test" : "failure"] += tests;
    }
  }
  for (const leg of run.legs) {
    const own = leg.errors.filter((error) => error.kind !== "fleet");
    counts.error += own.filter((error) => !error.excused === blocking).length;
    if (run.fail_on_missing === blocking) counts["missing test"] += leg.missing?.length ?? 0;
  }
  if (blocking) counts["missing leg"] = run.missing_legs?.length ?? 0;
  const parts = Object.entries(counts).filter(([, count]) => count > 0);
  const text = new Intl.ListFormat("en-GB").format(parts.map(([noun, n]) => plural(n, noun)));
  return { text, one: parts.length === 1 && parts[0][1] === 1 };
}

function problemsView(run) {
  const items = itemsOf(run);
  if (items.length === 0) return null;
  const [blocking, others] = [tally(run, true), tally(run, false)];
  const titles = [
    `${blocking.text} ${blocking.one ? "blocks" : "block"} this run`,
    "Why there is no full answer",
    others.text ? `${others.text} ${others.one ? "does" : "do"} not block` : "This does not block",
  ];
  const groups = titles.map((_, rank) => items.filter((one) => one.rank === rank));
  const alone = groups[0].length === 1 && items.length <= 2;
  const itemView = ({ rank, key, summary, content }) =>
    content
      ? disclosure(key, summary, content, alone && rank === 0)
      : html("div", { class: "plain" }, summary);
  const causes = Object.values(run.failures).reduce((sum, kind) => sum + kind.causes, 0);
  const unlisted = causes - run.problems.length;
  return html(
    "section",
    { id: "problems" },
    groups.map(
      (group, rank) =>
        group.length > 0 && [
          html("h2", { class: rank === 0 && "bad" }, titles[rank]),
          someOf(`problems ${rank}`, group, 8, "problem", itemView),
        ],
    ),
    unlisted > 0 &&
      html("p", {}, gridLink({ show: "failed" }, `The grid has ${figure(unlisted)} more causes.`)),
  );
}

function notesView(run) {
  const notes = [
    ...run.legs.flatMap((leg) =>
      (leg.audit?.missed ?? []).map((id) => [
        span("pill bad", "reuse missed a failure"),
        ` ${legTitle(leg)}: `,
        testLink(leg, { id }),
        " would have been reused, and has failed",
      ]),
    ),
    ...(run.warnings ?? []).map(withRunLinks),
    ...run.legs.flatMap((leg) =>
      leg.warnings.map((warning) => withRunLinks(`${legTitle(leg)}: ${warning}`)),
    ),
    ...(run.rules ?? []).map(
      ({ rule, reason, message }) => `The rule at ${rule} (${reason}): ${message}`,
    ),
  ];
  const summaries = run.legs
    .filter((leg) => leg.summary?.trim())
    .map((leg) =>
      disclosure(`summary ${leg.name}`, `What pytest printed at the end of ${legTitle(leg)}`, () =>
        outputView(leg.summary),
      ),
    );
  return (
    notes.length + summaries.length > 0 &&
    section(
      "notes",
      "Notes",
      list("notes", notes, "note", (note) => note),
      summaries,
    )
  );
}
