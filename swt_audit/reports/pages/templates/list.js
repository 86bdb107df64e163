// The lists. Rows are filtered as `Listing` in listing.py counts them.
const PAGE_SIZE = 100;
const NO_FILTERS = ["of", "id", "q", "sort", "descending"];
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const valuesOf = (cell) => (Array.isArray(cell) ? (cell.length ? cell : [""]) : [String(cell ?? "")]);
const textOf = (cell) => valuesOf(cell).join(", ");
const listings = data.listings.map((listing) => ({
  ...listing,
  rows: listing.rows.map(([view, cells, tags, parts, words]) => ({ view, cells, tags, parts, words })),
}));
const listingOf = (query) => listings.find(({ name }) => name === query.get("of")) ?? listings[0];
const menus = new Map();
let shownListing;
let chosen = [];

function fieldOf(listing, name) {
  const [part, tag, column] = [listing.partFields, listing.tags, listing.columns].map((names) => names.indexOf(name));
  if (part >= 0) return (row) => valuesOf(row.parts.map((one) => one[part]));
  return tag >= 0 ? (row) => valuesOf(row.tags[tag]) : (row) => valuesOf(row.cells[column]);
}

const filtersOf = (query) => [...query].filter(([name]) => !NO_FILTERS.includes(name));

function choose(query) {
  const listing = listingOf(query);
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const tests = filtersOf(query).map(([name, value]) => {
    const field = fieldOf(listing, name);
    return (row) => field(row).some((one) => wellFormed(one) === value);
  });
  const joint = filtersOf(query).map(([name, value]) => [listing.partFields.indexOf(name), value]).filter(([at]) => at >= 0);
  tests.push((row) => !row.parts.length || row.parts.some((part) => joint.every(([at, value]) => part[at] === value)));
  const searched = (row) => (row.text ??= `${row.cells.map(textOf).join(" ")} ${row.words}`.toLowerCase());
  tests.push((row) => words.every((word) => searched(row).includes(word)));
  const found = listing.rows.filter((row) => tests.every((test) => test(row)));
  const column = listing.columns.indexOf(query.get("sort"));
  if (column < 0) return found;
  const sign = query.has("descending") ? -1 : 1;
  const compare = (a, b) =>
    typeof a === "number" && typeof b === "number" ? a - b : inOrder(textOf(a), textOf(b));
  return found.sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
}

function addRows(count = PAGE_SIZE) {
  const body = byId("listing").tBodies[0];
  const added = chosen.slice(body.rows.length, body.rows.length + count).map((row) => {
    const [title, ...cells] = row.cells;
    const name = element("a", { href: link("task", { id: ids[row.view] }) }, title);
    return element("tr", {}, ...[name, ...cells.map(textOf)].map((cell) => element("td", {}, cell)));
  });
  body.append(...added);
  byId("more").hidden = body.rows.length >= chosen.length;
  return added;
}

function buildControls(listing) {
  const headings = listing.columns.map((name) => {
    const sort = () => {
      const { query } = place();
      narrow({ sort: name, descending: query.get("sort") === name && !query.has("descending") ? "" : null });
    };
    return element("th", { scope: "col" }, element("button", { type: "button", onclick: sort }, name));
  });
  byId("listing").tHead.rows[0].replaceChildren(...headings);
  menus.clear();
  for (const name of listing.filters) {
    const values = listing.choices?.[name] ?? [...new Set(listing.rows.flatMap(fieldOf(listing, name)))].map(wellFormed).sort(inOrder);
    if (values.length < 2 && !(listing.partFields.includes(name) && values[0])) continue;
    const options = ["all", ...values].map((value) => element("option", {}, value || "(none)"));
    const onchange = (event) => narrow({ [name]: values[event.target.selectedIndex - 1] ?? null });
    menus.set(name, { menu: element("select", { name, onchange }, ...options), values });
  }
  byId("menus").replaceChildren(...[...menus].map(([name, { menu }]) => element("label", {}, name, menu)));
  byId("view-list").querySelector("h1").textContent = listing.name;
}

function showList(query, count = PAGE_SIZE) {
  const listing = listingOf(query);
  if (listing !== shownListing) buildControls((shownListing = listing));
  chosen = choose(query);
  byId("search").value = query.get("q") ?? "";
  for (const [name, { menu, values }] of menus) menu.selectedIndex = values.indexOf(query.get(name)) + 1;
  const unseen = filtersOf(query).filter(([name, value]) => !menus.get(name)?.values.includes(value));
  byId("narrowing").replaceChildren(...unseen.map(([name, value]) => {
    const remove = { type: "button", title: "Remove this filter", onclick: () => narrow({ [name]: null }) };
    return element("button", remove, `${name}: ${value || "(none)"} ×`);
  }));
  for (const heading of byId("listing").tHead.rows[0].cells) {
    const direction = query.has("descending") ? "descending" : "ascending";
    heading.ariaSort = heading.textContent === query.get("sort") ? direction : null;
  }
  byId("count").textContent = `${chosen.length.toLocaleString("en")} of ${listing.rows.length.toLocaleString("en")}`;
  byId("listing").tBodies[0].replaceChildren();
  addRows(count);
}

byId("search").oninput = (event) => narrow({ q: event.target.value || null });
byId("more").onclick = () => addRows()[0].querySelector("a").focus();
