
// What only a live cluster has: a class's own writes and reads, and the timers that are running.

function trafficButtons(controls, { name, internal }) {
  if (!controls || internal) return null;
  const cut = name.lastIndexOf("-");
  const where = { topic: name.slice(0, cut), partition: Number(name.slice(cut + 1)) };
  const write = () => {
    const { value } = byId("value");
    controls.send("requests", { verb: "write", ...where, value, acks: Number(byId("acks").value) });
    byId("value").value = value.replace(/\d+$/, (number) => BigInt(number) + 1n);
  };
  return element("div.orders", {},
    liveButton(controls, "write", name, write),
    liveButton(controls, "read", name, () => controls.send("requests", { verb: "read", ...where })));
}

function drawWaits(waits) {
  byId("waits").hidden = waits.length === 0;
  redraw(byId("waits"), waits, () => waits.map(({ text, seconds, limit }) =>
    element("p", {}, element("span", {}, text), limit > 0 && [element("progress", { value: seconds, max: limit }), element("b", {}, `${seconds} s`)])));
}
