// Back, Forward and Reload return to the page as the reader left it. Each step of the history holds
// a view. The same controls always give the same list, so an element is known by its place.

const all = (selector) => [...document.querySelectorAll(selector)];
const CONTROLS = "input, select";
const FOCUSABLE = "a, button, input, select, summary, pre";

function remember() {
  const view = {
    controls: all(CONTROLS).map((control) => control.value),
    listed: byId("list").children.length,
    open: all("details").map((details) => details.open),
    focus: all(FOCUSABLE).indexOf(document.activeElement),
    scroll: scrollY,
  };
  history.replaceState(view, "");
}

function restore(view) {
  all(CONTROLS).forEach((control, at) => (control.value = view.controls[at] ?? ""));
  all(".queries").forEach(showQuery);
  refresh();
  showUpTo(view.listed);
  all("details").forEach((details, at) => (details.open = view.open[at]));
  // The rows must have their height before the page scrolls, and their events come later.
  for (const row of all("#list [open]")) row.fill();
  all(FOCUSABLE)[view.focus]?.focus({ preventScroll: true });
  scrollTo(0, view.scroll);
}

function showList(choice, typed) {
  byId("search").value = typed;
  byId("filter").value = choice;
  refresh();
  byId("filter").focus({ preventScroll: true });
  byId("browser").scrollIntoView();
}

// Shows what the address names. An incident without a card of its own has its rows listed.
function arrive() {
  const target = byId(location.hash.slice(1));
  const [, incident] = location.hash.match(/^#incident-(\d+)$/) ?? [];
  if (!target) return incident && showList("", `incident ${incident}`);
  for (const details of all("details")) details.open ||= details.contains(target);
  // The next Tab goes on from here.
  const focused = target.querySelector(":scope > summary") ?? Object.assign(target, { tabIndex: -1 });
  focused.focus({ preventScroll: true });
  target.scrollIntoView();
}

function step(hash, show) {
  remember();
  history.pushState(null, "", hash);
  show();
  remember();
}

function select(choice, typed = "") {
  step("#browser", () => showList(choice, typed));
}

function resume() {
  if (history.state?.controls) restore(history.state);
  else arrive();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const button = event.target.closest("[data-filter]");
  if (button) select(button.dataset.filter);
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    step(link.hash, arrive);
  }
});
// By the time that Back is heard of, it is too late to write to the step that it left.
for (const type of ["click", "input", "scrollend"]) addEventListener(type, () => setTimeout(remember));
addEventListener("beforeunload", remember);
addEventListener("popstate", resume);
// The browser would scroll to the address's anchor, or before the list has its length.
history.scrollRestoration = "manual";
addEventListener("pageshow", resume);
refresh();
