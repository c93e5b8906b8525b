// Links between the coordinator's pages, and news from it.
const served = main.dataset.depth !== "";
const parameters = new URLSearchParams(location.search);

// It is found from this page's own address, so it holds behind any proxy. A saved page has one only
// if its run was a coordinator's.
function findHome() {
  if (!served) return /^(https?:.*\/)runs\/[^/]*$/.exec(data.run?.url)?.[1];
  const depth = Number(main.dataset.depth);
  const parts = location.pathname.split("/");
  const path = depth > 0 ? parts.slice(0, -depth).join("/") : location.pathname.replace(/\/$/, "");
  return `${location.origin}${path}/`;
}
const home = findHome();

function link(path, query, ...children) {
  if (!home) return children;
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const href = home + path + (given.size > 0 ? `?${given}` : "");
  return html("a", { href, "data-key": href }, children);
}

// `view` is as in a run's own address.
function runLink(id, label = id, view) {
  const node = link(`runs/${encodeURIComponent(id)}`, {}, label);
  if (home && view) node.hash = new URLSearchParams(view);
  return node;
}

const projectLink = (project) => link("project", { project }, project);
const withRunLinks = (text = "") =>
  text.split(/(?<![\w/.-])(r-\d+)(?![\w/-])/).map((part, i) => (i % 2 ? runLink(part) : part));
const heading = (...parts) =>
  html("h1", {}, joined([served && link("", {}, "muster"), ...parts], " / "));

// What caused a run. One that repeats another has that one's event, but is no such event itself.
function causeOf(run) {
  if (run.rerun_of) {
    return span("pill mark", run.trial ? "bisecting " : "rerun of ", runLink(run.rerun_of));
  }
  const event = run.event === "other" ? "" : words(run.event ?? "");
  return event && [event, run.change && ` #${run.change}`, !run.trusted && " (not verified)"];
}

const notice = html("p", { id: "stale", role: "alert", hidden: "" });
main.before(notice);

async function fetchNews(position) {
  const query = new URLSearchParams(parameters);
  query.set("news", position);
  const control = new AbortController();
  const timer = setTimeout(() => control.abort(), 8000);
  // A relative address would have the password, if this page's has; and fetch refuses those.
  const response = await fetch(`${location.origin}${location.pathname}?${query}`, {
    signal: AbortSignal.any([control.signal, AbortSignal.timeout(120_000)]),
  });
  clearTimeout(timer);
  return { ok: response.ok, news: await response.json() };
}

// Asks for news until `take` returns false, and says so for as long as none comes.
async function keepFresh(seconds, take, position = () => 0) {
  let heard = new Date();
  let pause = 1000 * seconds;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const began = performance.now();
    const { ok, news } = await fetchNews(position()).catch(() => ({}));
    notice.hidden = ok;
    document.body.classList.toggle("stale", !ok);
    if (ok) {
      heard = new Date();
      if (take(news) === false) return;
    } else {
      const why = news?.message ? `says: ${visible(news.message)}` : "does not answer";
      const time = heard.toLocaleTimeString();
      notice.textContent = `This page is stale: it is from ${time}. The coordinator ${why}. Trying again.`;
    }
    // What takes long to answer, or to draw, is asked for less often.
    pause = Math.max(1000 * seconds, ok ? Math.min(3 * (performance.now() - began), 10_000) : 0);
  }
}
