// Tables of what is remembered of tests.
const LETTERS = {
  P: ["good", "passed"],
  F: ["bad", "failed"],
  "~": ["doubt", "flaky"],
  s: ["faint", "skipped"],
};

function recentView(letters = "") {
  const view = (letter) =>
    html("span", { class: LETTERS[letter][0], title: LETTERS[letter][1] }, letter);
  return letters && html("code", { class: "unbroken" }, [...letters].map(view));
}

const seriesOf = ({ suite, hardware, matrix, simulated }) =>
  [suite, hardware, matrix].filter(Boolean).join("/") + (simulated ? " (simulated)" : "");

function breakOf({ first_bad: bad, last_good: good }) {
  const place = (commit) => (/^r-\d+$/.test(commit) ? runLink(commit) : shortCommit(commit));
  return bad && html("p", {}, "first bad: ", place(bad), good && [", last good: ", place(good)]);
}

// With `named`, each row begins with its test.
function recordsTable(records, named) {
  const row = (record) => {
    const { passed = 0, failed = 0, flaky = 0, flake_rate: rate = 0, seconds = 0 } = record;
    return [
      link("test", { project: data.project, id: record.id }, span("id", record.id)),
      seriesOf(record),
      span("unbroken", `${figure(failed)} of ${figure(passed + failed)}`),
      span("unbroken", flaky > 0 ? `${figure(flaky)} (${(100 * rate).toFixed(1)}%)` : "0"),
      span("unbroken", duration(seconds)),
      [recentView(record.recent_on_main), breakOf(record)],
      recentView(record.recent_elsewhere),
    ].slice(named ? 0 : 1);
  };
  const titles = ["test", "leg", "failed", "flaky", "time", "latest on main", "latest elsewhere"];
  return table(titles.slice(named ? 0 : 1), records.map(row), 900);
}

const lettersKey = () =>
  html(
    "p",
    { class: "faint" },
    "Latest results are oldest first: P passed, F failed, ~ flaky, s skipped.",
  );
