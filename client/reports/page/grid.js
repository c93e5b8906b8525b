// Tests by legs, and each one's attempts.
const isFailure = (outcome) => ["failed", "crashed", "timed_out"].includes(outcome);
const legTitle = (leg) => leg.name + (leg.simulated ? " (simulated)" : "");

function toneOf(test) {
  if (isFailure(test.outcome) && !test.excused) return "bad";
  if (test.verdict || test.outcome === "not_run") return "doubt";
  return test.outcome === "passed" ? "good" : "faint";
}

function stateOf(test) {
  if (test.reused_from) return "reused";
  return words((test.verdict !== "new" && test.verdict) || test.outcome || "waiting");
}

function attemptView(attempt) {
  const block = (text) => text && html("pre", { tabindex: 0 }, text);
  return [
    block(attempt.traceback || attempt.message),
    block(attempt.output),
    attempt.rerun && html("p", {}, span("faint", "rerun: "), html("code", {}, attempt.rerun)),
  ];
}

function openTest(leg, test) {
  const facts = Object.entries({ ...test.metrics, ...test.properties });
  const dialog = html(
    "dialog",
    { "aria-label": "Attempts", close: () => dialog.remove() },
    html("form", { method: "dialog" }, html("button", {}, "Close")),
    html("p", { class: "id" }, test.id),
    html("p", {}, span(`pill ${toneOf(test)}`, stateOf(test)), " ", legTitle(leg)),
    html("p", {}, test.evidence?.text ?? test.reason),
    test.reused_from &&
      html(
        "p",
        {},
        `It was not run. It ${test.outcome} in ${test.reused_from}, with the same inputs.`,
      ),
    test.why && html("p", { class: "faint" }, `It was not reused: ${test.why}.`),
    facts.length > 0 &&
      table(["name", test.reused_from ? `value in ${test.reused_from}` : "value"], facts),
    test.attempts.map((attempt, index) => [
      html(
        "h3",
        {},
        `Attempt ${index + 1}: ${words(attempt.outcome)} `,
        span("faint", `on ${attempt.worker}, ${duration(attempt.seconds)}`),
      ),
      attemptView(attempt),
    ]),
  );
  document.body.append(dialog);
  dialog.showModal();
}

function rowsOf(legs) {
  const byId = new Map();
  legs.forEach((leg, column) => {
    for (const test of leg.tests) {
      if (!byId.has(test.id)) byId.set(test.id, { id: test.id, cells: [], rank: 2 });
      const row = byId.get(test.id);
      row.cells[column] = test;
      row.rank = Math.min(row.rank, { bad: 0, doubt: 1 }[toneOf(test)] ?? 2);
    }
  });
  return [...byId.values()].sort((a, b) => a.rank - b.rank);
}

// The grid is one stop for Tab, and the arrows move within it.
function moveInGrid(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[
    event.key
  ];
  const from = event.target.closest("td");
  if (!step || !from) return;
  event.preventDefault();
  const row = event.currentTarget.rows[from.parentNode.sectionRowIndex + step[0]];
  const cells = [...(row?.cells ?? [])];
  const ahead =
    step[1] < 0 ? cells.slice(0, from.cellIndex).reverse() : cells.slice(from.cellIndex + step[1]);
  const to = [...ahead, ...(step[0] ? cells : [])]
    .map((cell) => cell.querySelector("button"))
    .find(Boolean);
  if (!to) return;
  event.target.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}

function gridView(allLegs) {
  const legs = allLegs.filter((leg) => leg.tests.length > 0);
  const rows = rowsOf(legs);
  const body = html("tbody", { keydown: moveInGrid });
  const count = html("span", { class: "faint", role: "status" });
  const search = html("input", {
    type: "search",
    placeholder: "Search tests (press /)",
    "aria-label": "Search tests",
    input: () => show(25),
  });
  const states = new Set(legs.flatMap((leg) => leg.tests.map(stateOf)));
  const state = html(
    "select",
    { "aria-label": "Outcome", change: () => show(25) },
    html("option", { value: "" }, "any outcome"),
    [...states].sort().map((name) => html("option", {}, name)),
  );
  const more = html("button", { click: () => show(body.rows.length + 200) }, "Show more");

  function cellView(leg, test) {
    return html(
      "td",
      {},
      test &&
        html(
          "button",
          { class: toneOf(test), tabindex: -1, click: () => openTest(leg, test) },
          stateOf(test),
        ),
    );
  }
  function show(most) {
    const terms = search.value.toLowerCase().split(" ").filter(Boolean);
    const found = rows.filter(
      (row) =>
        terms.every((term) => row.id.toLowerCase().includes(term)) &&
        (!state.value || row.cells.some((test) => stateOf(test) === state.value)),
    );
    body.replaceChildren(
      ...found.slice(0, most).map((row) =>
        html(
          "tr",
          {},
          html("th", { class: "id", scope: "row" }, row.id),
          legs.map((leg, column) => cellView(leg, row.cells[column])),
        ),
      ),
    );
    body.querySelector("button")?.setAttribute("tabindex", 0);
    count.textContent = plural(found.length, "test");
    more.hidden = found.length <= most;
  }

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  show(25);
  const head = html(
    "tr",
    {},
    ["test", ...legs.map(legTitle)].map((title) => html("th", { scope: "col" }, title)),
  );
  return section(
    "grid",
    "Tests",
    html("div", { class: "controls" }, search, state, count),
    html("div", { class: "wide" }, html("table", {}, html("thead", {}, head), body)),
    html("div", { class: "controls" }, more),
  );
}
