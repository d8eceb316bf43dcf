
// What controllers and brokers have in common: badges, faults and buttons.

const symbols = { leader: "★", follower: "●", candidate: "?", ISR: "●", ELR: "◆", out: "○", down: "✕", fenced: "⊘" };

function badge(kind, text = kind) {
  return element(`span.badge.${kind}`, {}, element("span", { "aria-hidden": true }, symbols[kind] ?? "!"), " ", text);
}

const faultBadges = (node) => (node.faults ?? []).map((fault) => badge("fault", fault));

/** controls is null in a recording. Its enabled is false while the past is shown. */
function orderButtons(controls, node, verbs) {
  if (!controls) return null;
  const button = (verb) =>
    element("button", {
      "data-key": `${verb}-${node.id}`,
      "aria-label": `${verb} ${node.id}`,
      title: controls.enabled ? false : "Go to Now first",
      "aria-disabled": !controls.enabled && "true",
      click: () => controls.enabled && controls.order(verb, node.id),
    }, verb);
  return element("div.orders", {}, [...verbs, "heal"].map(button));
}
