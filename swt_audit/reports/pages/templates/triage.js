// A maintainer's decisions, which `swt-audit apply` reads. A decision is an item of that file's `tasks`.
const undecided = new Map(data.triage?.tasks ?? []);
const decisions = new Map();
let isKept = true;

const findingsOf = (key) => Object.keys(undecided.get(key)?.findings ?? {});
const nameOf = ({ kind, rule }) => `${kind} ${rule}`;
const decisionOn = (key) => decisions.get(key) ?? { instance_id: key, repair: null, drop: false, waivers: [] };

function openFindings(key) {
  const { repair, drop, waivers } = decisionOn(key);
  const isOpen = (name) => !(repair && undecided.get(key).findings[name]) && !waivers.map(nameOf).includes(name);
  return drop ? [] : findingsOf(key).filter(isOpen);
}

function stateOf(key) {
  if (decisionOn(key).drop) return "settled";
  return findingsOf(key).length ? (openFindings(key).length ? "open" : "settled") : "";
}

function updateLists() {
  for (const listing of listings.filter(({ columns }) => columns.includes("Triage"))) {
    listing.choices = { Triage: ["open", "settled"] };
    for (const row of listing.rows) row.cells[listing.columns.indexOf("Triage")] = stateOf(data.keys[row.view]);
  }
}

function take(tasks) {
  decisions.clear();
  for (const one of tasks) {
    // A repair that has changed since it was accepted has to be read again.
    const repair = one.repair === undecided.get(one.instance_id)?.seen ? one.repair : null;
    const waivers = (one.waivers ?? []).filter((waiver) => findingsOf(one.instance_id).includes(nameOf(waiver)));
    decisions.set(one.instance_id, { instance_id: one.instance_id, repair, drop: one.drop === true, waivers });
  }
  updateLists();
}

function decide(key, changes) {
  if (isKept) take(recall("localStorage", data.triage.store) ?? []); // another tab may have added some
  if (changes) decisions.set(key, { ...decisionOn(key), ...changes });
  else decisions.delete(key);
  isKept = remember("localStorage", data.triage.store, [...decisions.values()]);
  updateLists();
  showDecision(key);
}

function progress() {
  const open = [...undecided.keys()].filter((key) => stateOf(key) === "open");
  const warning = isKept ? "" : " This browser does not keep decisions: download them before you leave.";
  return { open, words: `Settled: ${undecided.size - open.length} of ${undecided.size}.${warning}` };
}

function nextOpen(key) {
  const listed = choose(place().query).map((row) => data.keys[row.view]);
  const order = [...listed.slice(listed.indexOf(key) + 1), ...listed, ...undecided.keys()];
  const next = order.find((one) => one !== key && stateOf(one) === "open");
  return next === undefined ? "#triage" : link("task", { id: wellFormed(next) });
}

function askWhy(key, name) {
  const [kind, rule] = name.split(/ (.*)/s);
  byId("waived").textContent = `Waive ${kind}: ${rule}`;
  byId("waiving").querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    const others = decisionOn(key).waivers.filter((one) => nameOf(one) !== name);
    byId("waiving").close();
    decide(key, { waivers: [...others, { kind, rule, reason: byId("reason").value.trim().toWellFormed() }] });
  };
  byId("waiving").showModal();
  byId("reason").select(); // the last reason often fits the next finding too
}

function actionsFor(key) {
  const task = undecided.get(key);
  const isTask = listings[0].rows.some((row) => data.keys[row.view] === key);
  const focused = () => document.activeElement.closest("[data-finding]")?.dataset.finding;
  return {
    a: task?.seen && (() => decide(key, { repair: task.seen, drop: false })),
    w: task && (() => askWhy(key, focused() ?? openFindings(key)[0] ?? findingsOf(key)[0])),
    d: isTask && (() => decide(key, { drop: true })),
    u: () => decide(key, null),
    n: () => (location.hash = nextOpen(key)),
  };
}

function showDecision(key) {
  const actions = actionsFor(key);
  for (const button of byId("actions").querySelectorAll("button")) {
    button.onclick = actions[button.ariaKeyShortcuts] || null;
    button.disabled = !button.onclick;
  }
  const { repair, drop, waivers } = decisionOn(key);
  const open = openFindings(key);
  const said = drop ? ["Dropped."] : [repair && "Repair accepted.", ...waivers.map((one) => `Waived ${nameOf(one)}: ${one.reason}.`)];
  const words = [...said, open.length && `Open: ${open.join(", ")}.`, progress().words];
  byId("standing").textContent = visible(words.filter(Boolean).join(" "));
}

function showProgress() {
  const { open, words } = progress();
  byId("progress").textContent = words;
  byId("first-open").href = open.length ? `#task?${new URLSearchParams({ id: wellFormed(open[0]) })}` : "#list";
}

function download() {
  const known = new Set(data.keys);
  const tasks = [...decisions.values()].filter((one) => known.has(one.instance_id));
  const file = new Blob([JSON.stringify({ format: 1, tasks }, null, 2)], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.json" }).click();
}

async function load(event) {
  const isWaiver = (one) => ["kind", "rule", "reason"].every((name) => typeof one[name] === "string");
  try {
    const { format, tasks } = JSON.parse(await event.target.files[0].text());
    const isSound = (one) => typeof one.instance_id === "string" && (one.waivers ?? []).every(isWaiver);
    if (format !== 1 || !tasks.every(isSound)) throw new TypeError();
    take([...decisions.values(), ...tasks]);
    isKept = remember("localStorage", data.triage.store, [...decisions.values()]);
    byId("loaded").textContent = `Decisions loaded: ${tasks.length}.`;
  } catch {
    byId("loaded").textContent = "That is no file of decisions. Nothing was changed.";
  }
  showProgress();
}

if (data.triage) {
  take(recall("localStorage", data.triage.store) ?? []);
  byId("download").onclick = download;
  byId("load").onchange = load;
  byId("cancel").onclick = () => byId("waiving").close();
  addEventListener("storage", () => take(recall("localStorage", data.triage.store) ?? []));
}
