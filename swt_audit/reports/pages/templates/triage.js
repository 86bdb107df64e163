// A maintainer's decisions, which `swt-audit apply` reads. A decision is an item of that file's `tasks`.
const undecided = new Map(data.triage?.tasks ?? []);
const verdicts = new Map(listings[0].rows.map((row) => [data.keys[row.view], row.cells[listings[0].columns.indexOf("Decision")]]));
let stored = new Map(); // it may have more than this page knows, from a wider audit
let isKept = true;

const findingsOf = (key) => Object.keys(undecided.get(key)?.findings ?? {});
const waivableOf = (key) => [...findingsOf(key), ...(undecided.get(key)?.leads ?? [])];
const nameOf = ({ kind, rule }) => `${kind} ${rule}`;

// The part of a stored decision that is about what this audit found.
function decisionOn(key) {
  const { repair, drop, waivers = [], droppedAs = verdicts.get(key) } = stored.get(key) ?? {};
  return {
    instance_id: key,
    repair: repair && repair === undecided.get(key)?.seen ? repair : null,
    drop: drop === true && verdicts.has(key) && droppedAs === verdicts.get(key),
    waivers: waivers.filter((one) => waivableOf(key).includes(nameOf(one))),
  };
}

function openFindings(key) {
  const { repair, drop, waivers } = decisionOn(key);
  const isOpen = (name) => !(repair && undecided.get(key).findings[name]) && !waivers.map(nameOf).includes(name);
  return drop ? [] : findingsOf(key).filter(isOpen);
}

function stateOf(key) {
  if (stored.has(key) && decisionOn(key).drop) return "settled";
  return findingsOf(key).length ? (openFindings(key).length ? "open" : "settled") : "";
}

function updateLists() {
  for (const listing of listings.filter(({ columns }) => columns.includes("Triage"))) {
    listing.choices = { Triage: ["open", "settled"] };
    for (const row of listing.rows) row.cells[listing.columns.indexOf("Triage")] = stateOf(data.keys[row.view]);
  }
}

function take(tasks) {
  stored = new Map(tasks.map((one) => [one.instance_id, one]));
  updateLists();
}

function keep(tasks) {
  // Another tab may have added some.
  take([...(isKept ? (recall("localStorage", data.triage.store) ?? []) : stored.values()), ...tasks]);
  isKept = remember("localStorage", data.triage.store, [...stored.values()]);
}

function decide(key, changes) {
  keep([changes ? { ...stored.get(key), instance_id: key, ...changes } : { instance_id: key }]);
  showDecision(key);
}

function progress() {
  const flawed = [...undecided.keys()].filter((key) => findingsOf(key).length);
  const open = flawed.filter((key) => stateOf(key) === "open");
  const warning = isKept ? "" : " This browser does not keep decisions: download them before you leave.";
  return { open, words: `Settled: ${flawed.length - open.length} of ${flawed.length}.${warning}` };
}

function nextOpen(key) {
  const { query } = place();
  query.delete("Triage"); // a task that was just settled has left such a list
  const listed = choose(query).map((row) => data.keys[row.view]);
  const order = [...listed.slice(listed.indexOf(key) + 1), ...listed, ...undecided.keys()];
  const next = order.find((one) => one !== key && stateOf(one) === "open");
  return next === undefined ? "#triage" : link("task", { id: wellFormed(next) });
}

function askWhy(key, name) {
  const [kind, rule] = name.split(/ (.*)/s);
  byId("waived").textContent = `Waive ${kind}: ${rule}`;
  byId("waiving").querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    const others = (stored.get(key)?.waivers ?? []).filter((one) => nameOf(one) !== name);
    byId("waiving").close();
    decide(key, { waivers: [...others, { kind, rule, reason: byId("reason").value.trim().toWellFormed() }] });
  };
  byId("waiving").showModal();
  byId("reason").select(); // the last reason often fits the next finding too
}

function actionsFor(key) {
  const task = undecided.get(key);
  const focused = () => document.activeElement.closest("[data-finding]")?.dataset.finding;
  return {
    a: task?.seen && (() => decide(key, { repair: task.seen, drop: false })),
    w: task && (() => askWhy(key, focused() ?? openFindings(key)[0] ?? waivableOf(key)[0])),
    d: verdicts.has(key) && (() => decide(key, { drop: true, droppedAs: verdicts.get(key) })),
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
  const tasks = data.keys.map(decisionOn).filter((one) => one.repair || one.drop || one.waivers.length);
  const file = new Blob([JSON.stringify({ format: 1, tasks }, null, 2)], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.json" }).click();
}

async function load(event) {
  const isWaiver = (one) => ["kind", "rule", "reason"].every((name) => typeof one[name] === "string");
  try {
    const { format, tasks } = JSON.parse(await event.target.files[0].text());
    const isSound = (one) => typeof one.instance_id === "string" && (one.waivers ?? []).every(isWaiver);
    if (format !== 1 || !tasks.every(isSound)) throw new TypeError();
    keep(tasks);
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
