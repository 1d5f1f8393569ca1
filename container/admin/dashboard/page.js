// Builds and updates parts of the page. Text goes in as text: nothing here or elsewhere parses markup.

const SVG_TAGS = ["svg", "path", "rect"];
const MOST_ROWS = 300;

export const find = (selector) => document.querySelector(selector);

/** `name` is a tag with any classes, as in "td.number". A child that is null or false is left out. */
export function element(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const { key, onclick = null, ...others } = attributes;
  if (classes.length > 0) made.setAttribute("class", classes.join(" "));
  Object.entries(others).forEach(([attribute, value]) => value !== false && made.setAttribute(attribute, value));
  made.append(...present(children));
  return Object.assign(made, { key, onclick });
}

const present = (children) => children.flat(Infinity).filter((child) => child !== null && child !== false);

/** Makes `parent` look as if it had these children, keeping the nodes that it has, and so focus and selections. */
export function fill(parent, ...children) {
  const known = new Map([...parent.childNodes].map((node, index) => [node.key ?? index, node]));
  const wanted = present(children).map((child, index) => {
    const fresh = child instanceof Node ? child : new Text(child);
    const old = known.get(fresh.key ?? index);
    if (old?.nodeName !== fresh.nodeName) return fresh;
    known.delete(fresh.key ?? index);
    return update(old, fresh);
  });
  known.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (old instanceof Text) return old.data === fresh.data ? old : Object.assign(old, { data: fresh.data });
  // Whether a <details> is open is up to the user.
  const names = new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()].filter((name) => name !== "open"));
  for (const name of names) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  fill(old, [...fresh.childNodes]);
  return Object.assign(old, { onclick: fresh.onclick });
}

/**
 * A column is [title, classes, function from an item to its cell's content]. Narrow screens leave out those of the class
 * "optional". `key` tells items apart from one update to the next, and `remarks` gives what goes under an item's row.
 * A long list is cut short if the user has a filter for it.
 */
export function table(columns, items, { key = (_, index) => index, remarks = () => [], empty, isFiltered }) {
  if (items.length === 0) return element("p.empty", {}, empty);
  const body = (item, index) =>
    element("tbody", { key: `row ${key(item, index)}` },
      element("tr", {}, columns.map(([title, classes, cell]) => element(`td${classes}`, { "data-title": title }, cell(item)))),
      present(remarks(item)).map((remark) => element("tr", {}, element("td.remark", { colspan: columns.length }, remark))));
  const more = isFiltered ? Math.max(0, items.length - MOST_ROWS) : 0;
  return element("table", {},
    element("thead", {}, element("tr", {}, columns.map(([title, classes]) => element(`th${classes}`, { scope: "col" }, title)))),
    items.slice(0, items.length - more).map(body),
    more > 0 && element("caption.quiet", {}, `and ${count(more)} more, which the filter finds`));
}

export const button = (label, description, onclick) => element("button", { "aria-label": description, onclick }, label);

export const link = (label, title, onclick) => element("button.link", { title, onclick }, label);

/** `tone` is "good", "warning", "bad" or "quiet". */
export const badge = (tone, text) => element(`span.badge.${tone}`, {}, text);

export function bar(part, whole) {
  return element("svg.bar", { "aria-hidden": true }, element("rect", { width: `${(100 * part) / (whole || 1)}%`, height: "100%" }));
}

/** Each choice is [value, label]. What is chosen stays so while it is on offer. */
export function offer(select, choices) {
  fill(select, choices.map(([value, label]) => element("option", { value, key: `option ${value}` }, label)));
}

/** Whether each word in the search box is in one of the texts. */
export function matches(box, ...texts) {
  const all = texts.join("\n").toLowerCase();
  return box.value.toLowerCase().split(" ").every((word) => all.includes(word));
}

export const count = (number) => number.toLocaleString("en");

export const total = (items, amount) => items.reduce((sum, item) => sum + amount(item), 0);

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power > 1 ? 1 : 0)} ${["B", "KB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  return seconds >= 1 ? `${seconds.toFixed(1)} s` : `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}
