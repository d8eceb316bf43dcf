"use strict";
// Building elements. Strings only ever become text nodes, so nothing that a user wrote is taken for markup.

const byId = (id) => document.getElementById(id);

/** element("td.cell.empty", {colspan: 2}, ...children). Children may nest in arrays, and false or null ones are left out. */
function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

const drawnFrom = new WeakMap();

/** Refills a container if its data has changed, and keeps the keyboard's focus on the control with the same data-key. */
function redraw(container, data, draw) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(container) === signature) return;
  drawnFrom.set(container, signature);
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...present([draw()]));
  if (focused) container.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
}

/** isNarrow matches page.css, and is true on a phone. */
const isNarrow = () => matchMedia("(max-width: 800px)").matches;

/** A term or epoch is always written out too: its shade only helps the eye. */
const shade = (number) => `shade-${number % 4}`;
