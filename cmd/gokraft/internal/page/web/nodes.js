
// What controllers and brokers have in common: badges, faults and buttons.

const symbols = { leader: "★", follower: "●", candidate: "?", ISR: "●", ELR: "◆", out: "○", down: "✕", fenced: "⊘" };

function badge(kind, text = kind) {
  return element(`span.badge.${kind}`, {}, element("span", { "aria-hidden": true }, symbols[kind] ?? "!"), " ", text);
}

const faultBadges = (node) => (node.faults ?? []).map((fault) => badge("fault", fault));

/** controls is null in a recording. Its enabled is false while the past is shown. */
function orderButtons(controls, node, verbs) {
  if (!controls) return null;
  const button = (verb) => liveButton(controls, verb, node.id, () => controls.send("orders", { verb, node: node.id }));
  return element("div.orders", {}, [...verbs, "heal"].map(button));
}

function liveButton(controls, verb, subject, act) {
  return element("button", {
    "data-key": `${verb}-${subject}`,
    "aria-label": `${verb} ${subject}`,
    title: controls.enabled ? false : "Go to Now first",
    "aria-disabled": !controls.enabled && "true",
    click: () => controls.enabled && act(),
  }, verb);
}
