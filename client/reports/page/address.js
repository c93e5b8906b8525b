// A run's view is kept after the # of its address: the grid's filters, and the open test.
const viewed = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function addressWith(changes) {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value) view.set(name, value);
    else view.delete(name);
  }
  return `#${view}`;
}

// With `amend`, the Back button passes over the view that is left.
function go(changes, amend = false) {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  history[amend ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

function viewLink(changes, attributes, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    if (!changes.test) document.getElementById("grid").scrollIntoView();
  };
  const key = JSON.stringify(changes);
  return html("a", { href: addressWith(changes), "data-key": key, click, ...attributes }, children);
}

const openTest = (leg, test) => go({ leg: leg.name, test: test.id });
const testLink = (leg, test) =>
  viewLink({ leg: leg.name, test: test.id }, { class: "id" }, test.id);
// To the grid, with no other filter.
const gridLink = (filters, ...children) =>
  viewLink({ q: "", show: "", in: "", cause: "", rows: "", ...filters }, {}, children);
