// Why there is no page, and the way home.
const [title, advice] = {
  NOT_FOUND: ["Not found", "Runs are removed once they are older than the coordinator keeps them."],
  UNAUTHENTICATED: [
    "Sign in",
    "Load this page again. Give any name, and a client's token as the password.",
  ],
  PERMISSION_DENIED: ["Not allowed", "A project's token sees only that project."],
  INVALID_ARGUMENT: ["This address is wrong"],
}[data.error] ?? [
  "This coordinator cannot answer now",
  "A standby shows nothing until it leads. This page will load by itself once it can.",
];

document.title = title;
fill(main, {}, [
  heading(title),
  html("p", { id: "error" }, data.message),
  (data.error !== "NOT_FOUND" || data.message.includes("no run")) &&
    html("p", { class: "faint" }, advice),
  html("p", {}, link("", {}, "All runs and workers")),
]);
if (["UNAVAILABLE", "RESOURCE_EXHAUSTED"].includes(data.error)) {
  notice.remove();
  keepFresh(2, () => location.reload());
}
