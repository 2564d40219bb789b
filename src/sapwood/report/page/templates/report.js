"use strict";

// Only a page of anomalies is in the document at a time, which keeps long lists quick.
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const withCommas = (count) => count.toLocaleString("en");
const { columns, whenAndWho, isCounted, rows } = JSON.parse(byId("data").textContent);
const anomalies = rows.map((row, place) => ({ ...row, place }));
const grades = { strong: 0, precise: 1, weak: 2 };
const strongestFirst = (a, b) => grades[a.verdict] - grades[b.verdict] || a.chance - b.chance;
const orders = {
  row: () => 0,
  chance: strongestFirst,
  weakest: (a, b) => strongestFirst(b, a),
  rule: (a, b) => (a.rules[0] ?? 1e9) - (b.rules[0] ?? 1e9),
  reason: (a, b) => (a.reason > b.reason) - (a.reason < b.reason),
};
let matching = [];

// Text from the data only ever goes in as text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className && { className });
  made.append(...children);
  return made;
}

// A value is missing, a text, or pieces of a text of which every second is matched.
function excerpt(value) {
  if (value === null) return [element("i", "", "missing")];
  return [value].flat().map((piece, at) => (at % 2 ? element("mark", "", piece) : piece));
}

const columnsOf = (row) => (columns.length ? columns : [...new Set([...row.named, ...whenAndWho])]);
const rulesText = (row) => (row.rules.length ? `rule ${row.rules.join(", ")}` : "no rule");

function valueList(row) {
  const cells = columnsOf(row).map((name, at) => {
    const named = row.named.includes(name);
    const { length } = String(row.values[at]);
    const size = length > 32 ? "wide" : Math.max(length, name.length) > 15 ? "double" : "";
    const parts = [element("dt", "", name), element("dd", "", ...excerpt(row.values[at]))];
    return [named, element("div", `${named ? "named" : ""} ${size}`, ...parts)];
  });
  return element("dl", "values", ...cells.sort((a, b) => b[0] - a[0]).map((cell) => cell[1]));
}

function incidentLink(number) {
  const link = Object.assign(element("a", "", `incident ${number}`), { href: `#incident-${number}` });
  return element("p", "small", "Part of ", link, ".");
}

// The first is the time, which needs no name.
function whenAndWhoOf(row) {
  return whenAndWho.flatMap((name, at) => {
    const value = row.values[columnsOf(row).indexOf(name)];
    return value === null ? [] : [element("span", "", at ? `${name} ` : "", ...excerpt(value))];
  });
}

function entry(row) {
  const summary = element(
    "summary",
    "",
    element("span", "", row.name),
    element("span", "small", rulesText(row)),
    element("code", "", row.reason),
    element("span", row.verdict, row.verdict),
    element("span", "small when-and-who", ...whenAndWhoOf(row)),
  );
  const details = element("details", "", summary, element("p", "", row.evidence));
  if (row.incident) details.append(incidentLink(row.incident));
  details.fill = () => {
    if (details.querySelector(".values")) return;
    details.append(
      ...row.alternatives.map((text) => element("p", "small", `Or, by other columns: ${text}`)),
      ...row.influence.map((text) => element("p", "influence", text)),
      valueList(row),
    );
  };
  // The browser's own search unfolds a row with no click. A click comes sooner than its toggle.
  summary.addEventListener("click", details.fill);
  details.addEventListener("toggle", details.fill);
  return details;
}

function showUpTo(count) {
  const list = byId("list");
  while (list.children.length > count) list.lastChild.remove();
  const entries = matching.slice(list.children.length, count).map(entry);
  for (const one of entries) list.append(one);
  byId("more").hidden = count >= matching.length;
  return entries[0];
}

// A choice is "", "none", a rule's number, or "incident" and its number.
function isChosen(row, choice) {
  if (choice === "none") return !row.rules.length;
  return !choice || row.rules.includes(+choice) || choice === `incident ${row.incident}`;
}

function refresh() {
  const typed = byId("search").value.trim();
  const { value: choice, selectedOptions } = byId("filter");
  const order = orders[byId("sort").value];
  const found = search(typed, anomalies);
  matching = found
    .filter((row) => isChosen(row, choice))
    .sort((a, b) => order(a, b) || a.place - b.place);
  const selection = selectedOptions[0].text + (typed && `, with “${typed}”`);
  byId("selection").textContent = `${selection}:`;
  const unlisted = typed || isCounted ? 0 : selectedOptions[0].dataset.rows - matching.length;
  byId("count").textContent =
    `${withCommas(matching.length)} of ${withCommas(anomalies.length)}` +
    (unlisted ? `; ${withCommas(unlisted)} more are not on this page` : "");
  byId("list").replaceChildren();
  showUpTo(PAGE);

  const elsewhere = typed && found.length;
  byId("nothing").hidden = matching.length > 0;
  byId("why-nothing").textContent = `Nothing is listed under: ${selection}.`;
  byId("widen").textContent = elsewhere
    ? `Show the ${withCommas(found.length)} found among all anomalies`
    : "Show all anomalies";
  byId("widen").onclick = () => select("", elsewhere ? typed : "");
}

function showQuery(box) {
  const target = box.querySelector("select").value;
  for (const one of box.querySelectorAll("[data-target]")) one.hidden = one.dataset.target !== target;
  const query = box.querySelector("[data-target]:not([hidden]) pre");
  box.querySelector("button").disabled = !query;
  box.querySelector("[role=status]").textContent = "";
  return query;
}

async function copyQuery(box) {
  const query = showQuery(box);
  const status = box.querySelector("[role=status]");
  try {
    await navigator.clipboard.writeText(query.textContent);
    status.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(query);
    status.textContent = "Selected; press Ctrl+C";
  }
}

for (const box of document.querySelectorAll(".queries")) {
  box.querySelector("select").addEventListener("input", () => showQuery(box));
  box.querySelector("button").addEventListener("click", () => copyQuery(box));
}
for (const id of ["search", "filter", "sort"]) byId(id).addEventListener("input", refresh);
byId("more").addEventListener("click", () => {
  showUpTo(byId("list").children.length + PAGE).firstChild.focus();
});

// Paper cannot be clicked, so it gets the whole selection, and all that is folded but the queries.
addEventListener("beforeprint", () => {
  const shown = byId("list").children.length;
  const closed = document.querySelectorAll("details:not([open], .queries, #list *)");
  for (const details of closed) details.open = true;
  showUpTo(matching.length);
  const restore = () => {
    for (const details of closed) details.open = false;
    showUpTo(shown);
  };
  addEventListener("afterprint", restore, { once: true });
});
