// Moves between the views, and comes back to where each was left.
const places = new Map(recall("sessionStorage", `places ${location.pathname}`) ?? []);
const MOST_PLACES = 50;
let views;

async function unpacked(n) {
  views ??= byId("views").textContent.split(" ");
  const bytes = Uint8Array.from(atob(views[n]), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

async function showTask(query) {
  const n = ids.indexOf(query.get("id"));
  const listed = [...new Set(choose(query).map((row) => row.view))];
  const at = listed.indexOf(n);
  const address = location.hash;
  const view = n < 0 ? '<h1 tabindex="-1">This report has no such task.</h1>' : await unpacked(n);
  if (address !== location.hash) return;
  byId("task").innerHTML = view; // escaped when the report was written
  byId("back").href = link("list", { id: null });
  for (const [name, neighbour] of [["previous", listed[at - 1]], ["next", listed[at + 1]]]) {
    if (neighbour === undefined) byId(name).removeAttribute("href");
    else byId(name).href = link("task", { id: ids[neighbour] });
  }
  if (data.triage) showDecision(data.keys[n]);
}

// Two spellings of one address are the same place.
const placeName = () => `${place().view}?${place().query}`;
let shownPlace;

function keepPlace() {
  if (!shownPlace) return;
  const links = [...document.querySelectorAll(".view:not([hidden]) a")];
  const rows = byId("listing").tBodies[0].rows.length;
  places.delete(shownPlace);
  places.set(shownPlace, { top: scrollY, rows, focused: links.indexOf(document.activeElement) });
  remember("sessionStorage", `places ${location.pathname}`, [...places].slice(-MOST_PLACES));
}

function narrow(changes) {
  history.replaceState(null, "", link("list", changes));
  showList(place().query);
  shownPlace = placeName();
  byId("view-list").dataset.address = location.hash;
}

async function show(event) {
  keepPlace();
  shownPlace = undefined;
  const { view, query } = place();
  const name = placeName();
  const left = places.get(name);
  if (view === "list") showList(query, Math.max(PAGE_SIZE, left?.rows ?? 0));
  if (view === "task") await showTask(query);
  if (view === "triage") showProgress();
  if (name !== placeName()) return;
  const section = byId(`view-${view}`);
  for (const one of document.querySelectorAll(".view")) one.hidden = one !== section;
  const tab = view === "list" ? `#list?of=${encodeURIComponent(listingOf(query).name)}` : `#${view}`;
  for (const one of document.querySelectorAll("header a")) one.ariaCurrent = one.hash === tab ? "page" : null;
  const focused = view === "task" ? null : section.querySelectorAll("a")[left?.focused];
  if (event.type === "hashchange") (focused ?? section.querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, left?.top ?? 0);
  shownPlace = name;
  section.dataset.address = location.hash;
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected: press Ctrl+C";
  }
}

async function onKey(event) {
  const isTyping = event.target.matches("input, select") || document.querySelector("dialog[open]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const { view } = place();
  if (event.key === "/") {
    event.preventDefault();
    if (view !== "list") {
      history.pushState(null, "", view === "task" ? link("list", { id: null }) : "#list");
      await show(event);
    }
    byId("search").focus();
  } else if (view === "task" && shownPlace === placeName()) {
    const neighbour = byId({ j: "next", k: "previous" }[event.key]);
    const action = [...document.querySelectorAll("#actions button")].find((one) => one.ariaKeyShortcuts === event.key);
    if (neighbour ?? action) event.preventDefault();
    (neighbour ?? action)?.click();
  }
}

history.scrollRestoration = "manual";
setTheme(recall("localStorage", "theme"));
byId("theme").onclick = () => {
  const { colorScheme } = document.documentElement.style;
  const isDark = colorScheme ? colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
  remember("localStorage", "theme", isDark ? "light" : "dark");
};
addEventListener("click", (event) => event.target.matches("[data-copy]") && copy(event.target));
addEventListener("keydown", onKey);
addEventListener("pagehide", keepPlace);
addEventListener("hashchange", show);
addEventListener("DOMContentLoaded", show);
