// Lists of runs: their parts, their filters and their older pages.
const shortCommit = (commit) => commit && html("code", {}, commit.slice(0, 10));

function whenOf(run) {
  const date = new Date(1000 * run.submitted);
  const text = date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return html("time", { datetime: date.toISOString() }, text);
}

const originOf = (run) =>
  joined([causeOf(run), run.ref.replace(/^refs\/heads\//, ""), shortCommit(run.commit)], " ");

// A form that loads this page again with other parameters. `kept` names those that stay.
function filterForm(kept, ...fields) {
  const hidden = kept
    .filter((name) => parameters.get(name))
    .map((name) => html("input", { type: "hidden", name, value: parameters.get(name) }));
  // After Back, a browser would otherwise show the choice that led away from the page.
  const form = html(
    "form",
    { class: "controls", autocomplete: "off" },
    hidden,
    fields,
    html("button", {}, "Search"),
  );
  addEventListener("pageshow", (event) => event.persisted && form.reset());
  return form;
}

function searchField(label) {
  const value = parameters.get("q") ?? "";
  return html("input", {
    type: "search",
    name: "q",
    value,
    placeholder: label,
    "aria-label": label,
  });
}

function pager(path) {
  const query = Object.fromEntries(parameters);
  const links = [
    parameters.get("before") && link(path, { ...query, before: "" }, "Newest runs"),
    data.older
      ? link(path, { ...query, before: data.older }, "Older runs")
      : data.runs.length > 0 && "There are no older runs.",
  ];
  return html("p", { class: "faint pager" }, joined(links, " · "));
}

// For a page whose news is all of its data.
function stayFresh(seconds) {
  drawRegions();
  keepFresh(seconds, (news) => {
    Object.assign(data, news);
    drawRegions();
  });
}
