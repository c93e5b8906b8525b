// Tests by legs, with what blocks at the top.
const FIRST_ROWS = 25;

function rowsOf(legs) {
  const byId = new Map();
  legs.forEach((leg, column) => {
    for (const test of leg.tests) {
      if (!byId.has(test.id)) byId.set(test.id, { id: test.id, cells: [], rank: 3 });
      const row = byId.get(test.id);
      row.cells[column] = test;
      row.rank = Math.min(row.rank, { bad: 0, doubt: 1, live: 2 }[toneOf(test)] ?? 3);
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

function cellView(leg, test) {
  if (!test) return null;
  const click = () => openTest(leg, test);
  const key = `${leg.name} ${test.id}`;
  const state = stateOf(test);
  return html("button", { class: toneOf(test), tabindex: -1, "data-key": key, click }, state);
}

function matchingRows(rows) {
  const terms = viewed("q").toLowerCase().split(" ").filter(Boolean);
  const [show, cause] = [viewed("show"), viewed("cause")];
  const shown = filterFor(show);
  const fits = (test) =>
    (!show || shown(test)) && (!cause || `${test.verdict} ${test.cause || test.id}` === cause);
  return rows.filter(
    (row) => terms.every((term) => row.id.toLowerCase().includes(term)) && row.cells.some(fits),
  );
}

function gridTable(legs, rows) {
  const most = Number(viewed("rows")) || FIRST_ROWS;
  const shown = rows.slice(0, most);
  const columns = legs.map((leg, column) => ({ leg, column }));
  // A leg of another suite would only take room.
  const used = columns.filter(({ column }) => shown.some((row) => row.cells[column]));
  const node = table(
    ["test", ...used.map(({ leg }) => legTitle(leg))],
    shown.map((row) => [
      span("id", row.id),
      ...used.map(({ leg, column }) => cellView(leg, row.cells[column])),
    ]),
    used.length > 1 ? 400 + 130 * used.length : 0,
  );
  node.tBodies[0].addEventListener("keydown", moveInGrid);
  node.querySelector("button")?.setAttribute("tabindex", 0);
  const more = () => go({ rows: most + 200 }, true);
  return [
    html(
      "p",
      { class: "faint", role: "status" },
      plural(rows.length, "test"),
      viewed("cause") && [" with one cause. ", gridLink({}, "Show all tests")],
    ),
    rows.length > 0 && node,
    rows.length > most &&
      html("p", {}, html("button", { "data-key": "more", click: more }, "Show more")),
  ];
}

// A list whose choice is the view's `name`.
function chooser(name, label, choices) {
  const change = (event) => go({ [name]: event.target.value, rows: "" });
  const option = (value) =>
    html("option", { value, selected: value === viewed(name) && "" }, value || `any ${label}`);
  const all = () => [...new Set(["", ...choices(), viewed(name)])];
  return region(
    () => [all(), viewed(name)],
    () =>
      all().length > 2 - Number(name === "show") &&
      html("select", { "aria-label": label, "data-key": name, change }, all().map(option)),
  );
}

// `version` changes whenever a test has.
function gridView(version) {
  let cache = {};
  const current = () => {
    const key = `${version()} ${viewed("in")}`;
    if (cache.key !== key) {
      const legs = data.run.legs.filter((leg) => [leg.name, ""].includes(viewed("in")));
      const states = new Set(legs.flatMap((leg) => [...countsOf(leg, stateOf).keys()]));
      const groups = Object.keys(GROUPS).filter((name) =>
        legs.some((leg) => leg.tests.some(GROUPS[name])),
      );
      const filters = ["blocking", "failed", "skipped", ...groups, ...[...states].sort()];
      cache = { key, legs, rows: rowsOf(legs), filters };
    }
    return cache;
  };

  let typing = false; // The letters of one search make one entry in the browser's history.
  const search = html("input", {
    type: "search",
    placeholder: "Search tests (press /)",
    "aria-label": "Search tests",
    input: () => {
      go({ q: search.value, rows: "" }, typing);
      typing = true;
    },
  });
  search.value = viewed("q");
  addEventListener("hashchange", () => {
    if (search.value !== viewed("q")) search.value = viewed("q");
    typing = false;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || viewed("test")) return;
    event.preventDefault();
    search.focus();
  });

  return section(
    "grid",
    "Tests",
    html(
      "div",
      { class: "controls" },
      search,
      chooser("show", "outcome", () => current().filters),
      chooser("in", "leg", () => data.run.legs.map((leg) => leg.name)),
    ),
    region(
      () => [version(), ...["q", "show", "in", "cause", "rows"].map(viewed)],
      () => gridTable(current().legs, matchingRows(current().rows)),
    ),
  );
}
