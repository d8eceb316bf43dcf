
// The board: a column for each broker, grouped by rack, and a row for each partition.

const partitionsPerPage = 20;
const fewPartitions = 4;

function drawBoard(scene, controls, page) {
  const racks = [...new Set((scene.brokers ?? []).map((broker) => broker.rack))];
  const brokers = racks.flatMap((rack) => scene.brokers.filter((broker) => broker.rack === rack));
  byId("board").style.setProperty("--brokers", brokers.length);
  redraw(byId("brokers"), [brokers, controls], () => [rackRow(racks, brokers), brokerRow(brokers, controls)]);

  const existing = scene.partitions ?? [];
  const all = existing.filter((partition) => !partition.internal || byId("internal").checked);
  const many = all.length > fewPartitions;
  byId("internal-label").hidden = !existing.some((partition) => partition.internal);
  byId("search").hidden = !many;
  const found = many ? all.filter(isWanted) : all;
  const dense = found.length > fewPartitions;
  byId("cluster").classList.toggle("dense", dense);
  page = Math.max(Math.min(page, Math.ceil(found.length / partitionsPerPage) - 1), 0);
  const from = page * partitionsPerPage;
  const shown = found.slice(from, from + partitionsPerPage);
  byId("range").textContent = `${Math.min(from + 1, found.length)}–${from + shown.length} of ${found.length}`;

  const nothing = all.length > 0 ? "No partition matches." : `No topics yet.${controls ? " Press “Create topic”." : ""}`;
  redraw(byId("partitions"), [shown, brokers, controls, dense, nothing], () => shown.length > 0
    ? shown.map((partition) => partitionRows(partition, brokers, controls, dense ? replicaInBrief : replicaInFull))
    : element("tr", {}, element("td.nothing", { colspan: brokers.length }, nothing)));
  return page;
}

function isWanted(partition) {
  const troubled = partition.replicas.some((replica) => replica.standing === "out" || replica.standing === "ELR") || partition.leader < 0;
  return partition.name.toLowerCase().includes(byId("filter").value.trim().toLowerCase()) && (troubled || !byId("troubled").checked);
}

function rackRow(racks, brokers) {
  return racks.some(Boolean) && element("tr", {}, racks.map((rack) =>
    element("th.rack", { scope: "colgroup", colspan: brokers.filter((broker) => broker.rack === rack).length }, `rack ${rack}`)));
}

function brokerRow(brokers, controls) {
  return element("tr", {}, brokers.map((broker) =>
    element(`th.broker.${broker.running ? "" : "dead"}`, { scope: "col", "data-broker": broker.id },
      element("div", {}, `Broker ${broker.id} `, element("small", {}, `broker epoch ${broker.epoch}`)),
      element("div.states", {},
        broker.running ? element("span.quiet", {}, "running") : badge("down"),
        broker.standing === "unfenced" ? element("span.quiet", {}, "unfenced") : badge("fenced", broker.standing),
        faultBadges(broker)),
      orderButtons(controls, broker, ["kill", "restart", "stall", "isolate"]))));
}

function partitionRows(partition, brokers, controls, drawReplica) {
  return [
    element("tr", {}, element("th.partition", { colspan: brokers.length },
      element("div", {}, element("span", {}, partition.name), facts(partition), trafficButtons(controls, partition)))),
    element("tr", { "data-partition": partition.name }, brokers.map((broker) => replicaCell(partition, broker, drawReplica))),
    element("tr", {}, element("td.why", { colspan: brokers.length, "data-why": partition.name }, reason(partition))),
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
      element("span", {}, shortened(record.value)), element("sub", {}, record.leaderEpoch)),
  ]), mark(end));
}

/** Values tend to differ at their ends, as order-1001 and order-1002 do, so a long one loses its middle. */
function shortened(value) {
  const letters = [...value];
  return letters.length <= 16 ? value : `${letters.slice(0, 4).join("")}…${letters.slice(-7).join("")}`;
}

function reason({ leader, why }) {
  const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}. `;
  return [
    element(`b.${leader < 0 ? "alarm" : ""}`, {}, leader < 0 ? "Offline. Why? " : `Why broker ${leader}? `),
    why.cause ? `The cause was “${why.cause}”. Rule: ${why.rule}. ` : sentence(why.rule),
    why.others && element("span.quiet", {}, `Passed over: ${why.others.join("; ")}. `),
    why.risk && element("b.alarm", {}, `⚠ Data at risk: ${why.risk}.`),
  ];
}
