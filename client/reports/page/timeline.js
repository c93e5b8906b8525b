// Attempts by slot and time. Marks that would share a pixel are drawn once.
function lanesOf(run) {
  const lanes = new Map();
  run.legs.forEach((leg, index) => {
    for (const test of leg.tests) {
      for (const attempt of test.attempts) {
        if (!("began" in attempt)) continue;
        const name = `${attempt.worker} #${attempt.slot}`;
        if (!lanes.has(name)) lanes.set(name, []);
        lanes.get(name).push({ leg, index, test, attempt, end: attempt.began + attempt.seconds });
      }
    }
  });
  return [...lanes].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
}

function barsOf(entries, end) {
  const drawn = new Map();
  for (const { leg, index, test, attempt } of entries) {
    const [x, length] = [(100 * attempt.began) / end, (100 * attempt.seconds) / end];
    const odd = isFailure(attempt.outcome) ? "bad" : attempt.interrupted && "doubt";
    const key = `${odd || index} ${Math.round(5 * x)} ${Math.round(5 * length)}`;
    if (drawn.has(key)) continue;
    const shape = {
      x: percent(x),
      y: 2,
      width: percent(Math.max(length - 0.08, odd ? 0.6 : 0.2)),
      height: 14,
      class: odd || legColour(index),
    };
    const tip = `${test.id}: ${duration(attempt.seconds)}`;
    drawn.set(key, { odd, node: mark("rect", shape, () => openTest(leg, test), tip) });
  }
  return [...drawn.values()].sort((a, b) => !!a.odd - !!b.odd).map((bar) => bar.node);
}

// Those that the run was given or had opened, and in which no test ran.
function idleSlots(run, used) {
  const onCpu = run.legs.some((leg) => leg.hardware === "cpu");
  const most = Math.max(onCpu ? run.jobs : 0, ...run.legs.map((leg) => leg.most_slots));
  return Math.max(most - used, 0);
}

function timelineView(run, seconds = 0) {
  const lanes = lanesOf(run);
  if (lanes.length === 0) return null;
  const all = lanes.flatMap(([, entries]) => entries);
  const greatest = (measure) => all.reduce((a, b) => (measure(b) > measure(a) ? b : a));
  const first = greatest((entry) => -entry.attempt.began);
  const longest = greatest((entry) => entry.attempt.seconds);
  // Of the tests that were cut short together, the oldest held the run up.
  const last = greatest(
    ({ attempt, end }) => end + (attempt.interrupted ? attempt.seconds + 1 : 0),
  );
  const end = Math.max(run.wall_seconds, seconds, greatest((entry) => entry.end).end, 0.001);
  const busy = all.reduce((sum, { attempt }) => sum + attempt.seconds, 0);
  const over = seconds === 0;
  const idle = over ? idleSlots(run, lanes.length) : 0;
  const slots = lanes.length + idle;
  const axis = axisFor([end]);
  const ticks = axis.ticks
    .map(([place, label]) => [(100 * place) / axis.place(end), label])
    .filter(([place]) => place <= 100);
  const told = (entry) => [testLink(entry.leg, entry.test), `, ${duration(entry.attempt.seconds)}`];
  const rows = [...lanes, ...Array.from({ length: idle }, () => ["idle slot", []])];
  return section(
    "timeline",
    "Where the time went",
    html(
      "p",
      {},
      `The first test began after ${duration(first.attempt.began)}. `,
      over && [
        `Tests filled ${Math.round((100 * busy) / end / slots)}% of ${plural(slots, "slot")}`,
        idle > 0 && `, of which ${figure(idle)} stayed idle`,
        ". The gaps are waiting, set-up and start-up.",
      ],
    ),
    html("p", {}, "Longest: ", told(longest)),
    over &&
      html("p", {}, last.attempt.interrupted ? "It was held up by " : "Last to end: ", told(last)),
    legend(run.legs.map((leg) => leg.tests.length > 0 && legTitle(leg))),
    axisView(ticks, "seconds since the run was submitted"),
    someOf("lanes", rows, 32, "slot", ([name, entries]) =>
      strip(name, ticks, barsOf(entries, end)),
    ),
  );
}
