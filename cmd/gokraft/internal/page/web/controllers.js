
// The controllers, one a row, with their Raft logs aligned by offset.

function drawControllers(controllers, controls) {
  const batches = controllers.flatMap((controller) => controller.log ?? []);
  const all = [...new Set(batches.map((batch) => batch.offset))].sort((a, b) => a - b);
  const offsets = all.slice(isNarrow() ? -3 : -9);
  redraw(byId("controllers"), [controllers, controls, offsets], () => [
    element("tr.offsets", {},
      element("td", { colspan: 4 }, offsets.length > 0 && "offset"),
      offsets.map((offset) => element("th", { scope: "col" }, offset))),
    controllers.map((controller) => controllerRow(controller, offsets, controls)),
  ]);
}

function controllerRow(controller, offsets, controls) {
  const log = controller.log ?? [];
  const covered = offsets.filter((offset) => offset < controller.compacted).length;
  const hasEarlier = log.length > 0 && (log[0].offset > controller.compacted || log[0].offset < offsets[0]);
  const last = log.at(-1);
  const buttons = orderButtons(controls, controller, ["kill", "restart", "isolate"]);
  const row = element(`tr.${controller.role === "down" ? "dead" : ""}`, { "data-controller": controller.id },
    element("th", { scope: "row" }, controller.id),
    element("td.role", {}, badge(controller.role), faultBadges(controller)),
    element("td.term", {}, "term ", element("b", {}, controller.term)),
    element("td.earlier", { colspan: covered + 1 },
      controller.compacted > 0 ? element("span.snapshot", {}, `snapshot to ${controller.compacted - 1}`, hasEarlier && " …") : hasEarlier && "…"),
    offsets.slice(covered).map((offset) => element("td.slot", {}, batchBox(log.find((batch) => batch.offset === offset)))));
  if (isNarrow()) return [row, buttons && element("tr", {}, element("td.controls", { colspan: 4 + offsets.length }, buttons))];
  row.append(buttons ? element("td.controls", {}, buttons) : element("td.cause", { title: last?.cause ?? false }, last?.cause));
  return row;
}

function batchBox(batch) {
  if (!batch) return null;
  const title = `Offsets ${batch.offset} to ${batch.last}, term ${batch.term}, ${batch.committed ? "committed" : "pending"}: ${batch.cause}`;
  return element(`span.batch.${batch.committed ? shade(batch.term) : "pending"}`, { title }, `t${batch.term}`, !batch.committed && "?");
}
