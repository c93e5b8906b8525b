// One test in one leg: its verdict, its rerun command and its attempts.
function findTest(name, id) {
  const leg = data.run.legs.find((one) => one.name === name);
  if (!leg) return {};
  if (leg.places?.count !== leg.tests.length) {
    const byId = new Map(leg.tests.map((test, index) => [test.id, index]));
    leg.places = { byId, count: leg.tests.length };
  }
  return { leg, test: leg.tests[leg.places.byId.get(id)] };
}

function attemptView({ traceback, message, output }) {
  return [traceback || message, output].filter(Boolean).map(outputView);
}

function rerunView(test) {
  if (!test.rerun) return null;
  const command = html("code", {}, test.rerun);
  const copy = (event) => {
    // The clipboard's own interface is only for pages with TLS.
    getSelection().selectAllChildren(command);
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    event.target.textContent = "Copied";
  };
  return html("p", { class: "rerun" }, html("button", { click: copy }, "Copy rerun"), command);
}

const CHECKS = {
  variation: "to see which details of the failure vary",
  pollution: "after the tests that it had failed after",
};

function attemptTitle(attempt, index) {
  const facts = [
    `on ${attempt.worker}`,
    "rank" in attempt && `rank ${attempt.rank}`,
    duration(attempt.seconds),
    CHECKS[attempt.check],
    attempt.gpu_fault && "with a sticky GPU error",
    attempt.out_of_gpu_memory && "out of GPU memory",
    attempt.shared_gpu && "on a shared GPU",
  ];
  const outcome = attempt.interrupted ? "interrupted" : words(attempt.outcome);
  return html("h3", {}, `Attempt ${index + 1}: ${outcome} `, span("faint", joined(facts, ", ")));
}

function testView(leg, test) {
  const facts = Object.entries({ ...test.metrics, ...test.properties });
  const sentence = (text, style) => text && html("p", { class: style }, withRunLinks(text));
  const past = home && link("test", { project: data.run.project, id: test.id }, "Its history");
  return [
    html("h2", { class: "id" }, test.id),
    html(
      "p",
      {},
      span(`pill ${toneOf(test)}`, stateOf(test)),
      " ",
      joined([legTitle(leg), blocks(test) && "it blocks this run", past], " · "),
    ),
    sentence(test.evidence?.text),
    test.reason !== test.evidence?.text && html("p", {}, test.reason),
    sentence(
      test.reused_from &&
        `It was not run. It ${test.outcome} in ${test.reused_from}, with the same inputs.`,
    ),
    sentence(test.why && `It was not reused: ${test.why}.`, "faint"),
    rerunView(test),
    test.attempts.map((attempt, index) => [attemptTitle(attempt, index), attemptView(attempt)]),
    facts.length > 0 &&
      table(["name", test.reused_from ? `value in ${test.reused_from}` : "value"], facts, 0),
  ];
}

// Opens or closes the dialog, to match the address.
function showViewedTest() {
  const find = () => findTest(viewed("leg"), viewed("test"));
  let dialog = document.querySelector("dialog");
  if (!viewed("test")) {
    dialog?.close();
    dialog?.remove();
    return;
  }
  if (dialog) return;
  const content = region(
    () => [location.hash, { ...find().test, running: !!find().test?.running }],
    () => {
      const { leg, test } = find();
      return test
        ? testView(leg, test)
        : html("p", {}, `This run has no test ${viewed("test")} in ${viewed("leg")}.`);
    },
  );
  const leave = (event) => {
    event.preventDefault();
    go({ leg: "", test: "" });
  };
  const close = (event) => event.target.isConnected && leave(event);
  const button = html("button", { class: "close", click: leave }, "Close");
  dialog = html("dialog", { "aria-label": "Attempts", cancel: leave, close }, button, content);
  document.body.append(dialog);
  content.draw();
  dialog.showModal();
}
