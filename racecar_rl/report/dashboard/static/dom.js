// Builds elements. Strings become text nodes, so nothing from a run is ever read as HTML.

const SVG_TAGS = new Set(["svg", "polyline", "line", "path", "circle", "g", "text"]);

// el("a.button", { href: "#", onclick }, "text", child, ...); the attributes are optional.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

const shown = new WeakMap();

// Rebuilds an element only when its data has changed, so that scrolling and selections survive.
export function fill(element, data, build) {
  const text = JSON.stringify(data);
  if (shown.get(element) === text) return;
  shown.set(element, text);
  element.replaceChildren(...[build(data)].flat().filter((child) => child));
}

export function table(head, rows, selector = "table") {
  return el("div.scroll", el(selector, el("thead", el("tr", head)), el("tbody", rows)));
}

// On a phone its rows are stacked, and each figure carries its column's name.
export function stackedTable(head, rows) {
  for (const row of rows) {
    for (const cell of row.querySelectorAll("td:not(.name, .position, [colspan])")) {
      cell.dataset.label = head[cell.cellIndex].textContent;
    }
  }
  return table(head, rows, "table.stacked");
}
