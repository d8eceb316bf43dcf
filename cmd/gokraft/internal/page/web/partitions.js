
// The board: a column for each broker, grouped by rack, and a row for each partition.

const partitionsPerPage = 20;
const fewPartitions = 4;

function drawBoard(scene, controls, { page, hint }) {
  const racks = [...new Set((scene.brokers ?? []).map((broker) => broker.rack))];
  const brokers = racks.flatMap((rack) => scene.brokers.filter((broker) => broker.rack === rack));
  byId("board").style.setProperty("--brokers", brokers.length);
  redraw(byId("brokers"), [brokers, controls], () => [rackRow(racks, brokers), brokerRow(brokers, controls)]);

  const all = scene.partitions ?? [];
  const dense = all.length > fewPartitions;
  byId("cluster").classList.toggle("dense", dense);
  const found = dense ? all.filter(isWanted) : all;
  page = Math.max(Math.min(page, Math.ceil(found.length / partitionsPerPage) - 1), 0);
  const from = page * partitionsPerPage;
  const shown = found.slice(from, from + partitionsPerPage);
  byId("range").textContent = `${Math.min(from + 1, found.length)}–${from + shown.length} of ${found.length}`;

  const nothing = all.length > 0 ? "No partition matches." : ["No topics yet.", hint && [" In a terminal, try: ", element("code", {}, hint)]];
  redraw(byId("partitions"), [shown, brokers, all.length], () => shown.length > 0
    ? shown.map((partition) => (dense ? denseRows : partitionRows)(partition, brokers))
    : element("tr", {}, element("td.nothing", { colspan: brokers.length + 1 }, nothing)));
  return page;
}

function isWanted(partition) {
  const troubled = partition.replicas.some((replica) => replica.standing === "out" || replica.standing === "ELR") || partition.leader < 0;
  return partition.name.toLowerCase().includes(byId("filter").value.trim().toLowerCase()) && (troubled || !byId("troubled").checked);
}

function rackRow(racks, brokers) {
  return racks.some(Boolean) && element("tr", {}, element("td.corner", {}), racks.map((rack) =>
    element("th.rack", { scope: "colgroup", colspan: brokers.filter((broker) => broker.rack === rack).length }, `rack ${rack}`)));
}

function brokerRow(brokers, controls) {
  return element("tr", {}, element("td.corner", {}), brokers.map((broker) =>
    element(`th.broker.${broker.running ? "" : "dead"}`, { scope: "col", "data-broker": broker.id },
      element("div", {}, `Broker ${broker.id} `, element("small", {}, `broker epoch ${broker.epoch}`)),
      element("div.states", {},
        broker.running ? element("span.quiet", {}, "running") : badge("down"),
        broker.standing === "unfenced" ? element("span.quiet", {}, "unfenced") : badge("fenced", broker.standing),
        faultBadges(broker)),
      orderButtons(controls, broker, ["kill", "restart", "stall", "isolate"]))));
}

function partitionRows(partition, brokers) {
  return [
    element("tr", { "data-partition": partition.name },
      element("th.partition", { scope: "row", rowspan: 2 },
        element("div", {}, partition.name), facts(partition)),
      brokers.map((broker) => replicaCell(partition, broker, replicaInFull))),
    element("tr", {}, element("td.why", { colspan: brokers.length, "data-why": partition.name }, reason(partition))),
  ];
}

function denseRows(partition, brokers) {
  return [
    element("tr", { "data-partition": partition.name },
      element("th.partition", { scope: "row", rowspan: 2 }, partition.name),
      brokers.map((broker) => replicaCell(partition, broker, replicaInBrief))),
    element("tr", {}, element("td.why", { colspan: brokers.length, "data-why": partition.name },
      facts(partition), (partition.why.cause || partition.leader < 0) && element("div", {}, reason(partition)))),
  ];
}

function facts({ replicas, leaderEpoch, partitionEpoch, minISR }) {
  const inSync = replicas.filter((replica) => replica.standing === "leader" || replica.standing === "ISR").length;
  return [
    element("small", {}, `replicas ${replicas.map((replica) => replica.broker).join(", ")}`),
    element("small", {}, "leader epoch ", element("b", {}, leaderEpoch)),
    element("small", {}, "partition epoch ", element("b", {}, partitionEpoch)),
    inSync < minISR ? element("small.alarm", {}, `${inSync} in sync < min ${minISR}`) : element("small", {}, `${inSync} in sync, min ${minISR}`),
  ];
}

function replicaCell(partition, broker, draw) {
  const replica = partition.replicas.find((each) => each.broker === broker.id);
  if (!replica) return element("td.absent", { "aria-label": "no replica" });
  return element(`td.replica.${replica.standing}.${broker.running ? "" : "dead"}`, { "data-broker": broker.id }, draw(replica, partition));
}

function replicaInBrief(replica) {
  return element("div.standing", {}, badge(replica.standing), replica.move, element("small", {}, `${replica.end}/${replica.highWatermark}`));
}

function replicaInFull(replica, partition) {
  return [
    element("div.standing", {},
      badge(replica.standing, replica.standing === "out" ? "out of sync" : replica.standing),
      replica.move && element("b", {}, replica.move),
      replica === partition.replicas[0] && element("small", {}, "preferred")),
    recordStrip(replica),
    element("div.standing", {},
      element("small", {}, "log end ", element("b", {}, replica.end)),
      element("small", {}, "high watermark ", element("b", {}, replica.highWatermark))),
  ];
}

function recordStrip({ records, highWatermark, end }) {
  if (!records) return null;
  const mark = (offset) => offset === highWatermark && element("span.watermark", { title: `high watermark ${offset}` });
  return element("div.records", {}, records[0].offset > 0 && "…", records.map((record) => [
    mark(record.offset),
    element(`span.record.${shade(record.leaderEpoch)}.${record.offset < highWatermark ? "" : "pending"}`,
      { title: `Offset ${record.offset}, leader epoch ${record.leaderEpoch}: ${record.value}` },
      element("span", {}, record.value), element("sub", {}, record.leaderEpoch)),
  ]), mark(end));
}

function reason({ leader, why }) {
  const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}. `;
  return [
    element(`b.${leader < 0 ? "alarm" : ""}`, {}, leader < 0 ? "Offline. Why? " : `Why broker ${leader}? `),
    sentence(why.cause),
    why.cause ? `Rule: ${why.rule}. ` : sentence(why.rule),
    why.others && element("span.quiet", {}, `Passed over: ${why.others.join("; ")}. `),
    why.risk && element("b.alarm", {}, `⚠ Data at risk: ${why.risk}.`),
  ];
}
