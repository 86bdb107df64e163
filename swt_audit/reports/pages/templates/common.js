"use strict";
// The address says what is shown: #overview, #figures, #list?FILTERS or #task?id=KEY&FILTERS.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// An address cannot hold a lone surrogate. Python writes one as "?".
const wellFormed = (text) => (text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "?"));
const ids = data.keys.map(wellFormed);
const INVISIBLE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\p{Surrogate}]/gu;
const visible = (text) => text.replace(INVISIBLE, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return made;
}

function place() {
  const [view, ...rest] = location.hash.slice(1).split("?");
  return { view: byId(`view-${view}`) ? view : "overview", query: new URLSearchParams(rest.join("?")) };
}

function link(view, changes) {
  const { query } = place();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  return `#${view}${query.size ? "?" : ""}${query}`;
}

// A browser may refuse storage, or have no room left.
function recall(storage, name) {
  try {
    return JSON.parse(window[storage].getItem(`swt-audit ${name}`));
  } catch {
    return null;
  }
}

function remember(storage, name, value) {
  try {
    window[storage].setItem(`swt-audit ${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
