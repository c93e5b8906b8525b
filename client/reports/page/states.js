// What a test's outcome and verdict come to, in a word and a colour.
const isFailure = (outcome) =>
  outcome === "failed" || outcome === "crashed" || outcome === "timed_out";
const legTitle = (leg) => leg.name + (leg.simulated ? " (simulated)" : "");
const wasInterrupted = (test) => test.attempts?.at(-1)?.interrupted;

// Whether it keeps its run from passing.
const blocks = (test) =>
  isFailure(test.outcome) ? !test.excused : test.verdict === "flaky" && !!data.run?.fail_on_flaky;

function toneOf(test) {
  if (blocks(test)) return "bad";
  if (isFailure(test.outcome) || test.verdict === "flaky" || test.outcome === "not_run") {
    return "doubt";
  }
  if (test.running) return "live";
  return test.outcome === "passed" ? "good" : "faint";
}

function stateOf(test) {
  if (test.reused_from) return "reused";
  if (!test.outcome) {
    return test.running ? "running" : test.attempts.length > 0 ? "to be retried" : "waiting";
  }
  if (test.verdict === "flaky" || test.verdict === "broken_on_main") return words(test.verdict);
  if (test.verdict === "known") {
    return isFailure(test.outcome) || test.outcome === "passed"
      ? "quarantined"
      : `${test.outcome} by a rule`;
  }
  if (test.outcome === "not_run" && wasInterrupted(test)) return "interrupted";
  return test.xpassed ? "xpassed" : words(test.outcome);
}

// The filters that take in several states. Any other names one, as does "just failed".
const GROUPS = {
  blocking: blocks,
  failed: (test) => isFailure(test.outcome),
  crashed: (test) => test.outcome === "crashed",
  "timed out": (test) => test.outcome === "timed_out",
  passed: (test) => test.outcome === "passed",
  skipped: (test) => test.outcome === "skipped",
  xfailed: (test) => test.outcome === "xfailed",
  "not run": (test) => test.outcome === "not_run",
};
const filterFor = (name) =>
  Object.hasOwn(GROUPS, name)
    ? GROUPS[name]
    : (test) => stateOf(test) === name.replace(/^just /, "");
