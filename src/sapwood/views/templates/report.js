"use strict";

// Only a page of anomalies is in the document at a time, which keeps long lists quick.
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const anomalies = JSON.parse(byId("data").textContent).map((row, place) => ({
  ...row,
  place,
  words: [row.name, row.reason, row.strength, row.evidence, ...row.alternatives].join(" ").toLowerCase(),
}));
const orders = {
  row: () => 0,
  chance: (a, b) => a.chance - b.chance,
  weakest: (a, b) => b.chance - a.chance,
  rule: (a, b) => (a.rule ?? 1e9) - (b.rule ?? 1e9),
  reason: (a, b) => (a.reason > b.reason) - (a.reason < b.reason),
};
let matching = [];

// Text from the data only ever goes in through textContent.
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function entry(row) {
  const summary = element("summary", "");
  summary.append(
    element("span", row.name),
    element("span", row.rule ? `rule ${row.rule}` : "no rule", "small"),
    element("code", row.reason),
    element("span", row.strength, row.strength),
  );
  const details = element("details", "");
  details.append(
    summary,
    element("p", row.evidence),
    ...row.alternatives.map((text) => element("p", `Or, by other columns: ${text}`, "small")),
  );
  return details;
}

function showMore() {
  const list = byId("list");
  const entries = matching.slice(list.children.length, list.children.length + PAGE).map(entry);
  list.append(...entries);
  byId("more").hidden = list.children.length >= matching.length;
  return entries[0];
}

function refresh() {
  const wanted = byId("search").value.trim().toLowerCase();
  const rule = byId("filter").value;
  const order = orders[byId("sort").value];
  matching = anomalies
    .filter((row) => row.words.includes(wanted) && (!rule || rule === String(row.rule ?? "none")))
    .sort((a, b) => order(a, b) || a.place - b.place);
  byId("count").textContent = `${matching.length.toLocaleString("en")} of ${anomalies.length.toLocaleString("en")}`;
  byId("list").replaceChildren();
  showMore();
}

for (const id of ["search", "filter", "sort"]) byId(id).addEventListener("input", refresh);
byId("more").addEventListener("click", () => showMore().firstChild.focus());
byId("show-uncovered")?.addEventListener("click", () => {
  byId("search").value = "";
  byId("filter").value = "none";
  refresh();
  byId("filter").focus();
});

for (const box of document.querySelectorAll(".sql")) {
  const status = box.querySelector("[role=status]");
  box.querySelector("select").addEventListener("input", ({ target }) => {
    for (const pre of box.querySelectorAll("pre")) pre.hidden = pre.dataset.dialect !== target.value;
    status.textContent = "";
  });
  box.querySelector("button").addEventListener("click", async () => {
    const pre = box.querySelector("pre:not([hidden])");
    try {
      await navigator.clipboard.writeText(pre.textContent);
      status.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(pre);
      status.textContent = "Selected; press Ctrl+C";
    }
  });
}

refresh();
