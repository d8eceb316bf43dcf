
// The list of steps. The current one is shown whole, and the others without their detail.

function drawTimeline(source, current, go) {
  const list = byId("timeline");
  const moved = list.dataset.current !== String(current);
  list.dataset.current = current;
  const hadFocus = list.contains(document.activeElement);
  const state = [source.oldest, source.steps.length, source.steps.at(-1).lines, current, byId("internal").checked];
  redraw(list, state, () => source.steps.map((step, at) => stepItem(step, source.oldest + at, current, source.live, go)));
  // On a phone the timeline is far below, so the current step is repeated at the top.
  redraw(byId("this-step"), state, () => {
    const copy = list.querySelector("[aria-current]").cloneNode(true);
    copy.querySelector("button").disabled = true;
    return copy;
  });
  if (!moved) return;
  revealCurrentStep();
  if (hadFocus) list.querySelector("[aria-current] button").focus({ preventScroll: true });
}

function revealCurrentStep() {
  const list = byId("timeline");
  const item = list.querySelector("[aria-current]");
  if (item) list.scrollTop = item.offsetTop - Math.max(list.clientHeight - item.offsetHeight, 0) * 0.8;
}

/** A table is too wide for the timeline, so it goes under the board. */
function drawPrintout(step) {
  const table = (step.lines ?? []).filter((line) => line.kind === "table").map((line) => line.text);
  byId("printout").hidden = table.length === 0;
  redraw(byId("printout"), table, () => element(`pre.${table.length > 12 ? "long" : ""}`, {}, element("b", {}, `> ${step.command}\n`), table.join("\n")));
}

function stepItem(step, number, current, live, go) {
  const events = (step.lines ?? []).filter(belongsOnTimeline);
  const title = step.command ?? (number === 0 && live ? "the cluster starts" : events.shift()?.text ?? "the end");
  const isCurrent = number === current;
  // A lesson does not give away what comes next.
  const shown = isCurrent ? events : number < current || live ? headlines(step, events) : [];
  return element(`li.${number > current ? "future" : ""}`, { "aria-current": isCurrent && "step" },
    element("button", { "data-key": `step-${number}`, tabindex: isCurrent ? 0 : -1, click: () => go(number) },
      element("time", {}, `${step.seconds < 100 ? step.seconds : Math.round(step.seconds)} s`), element(step.command ? "code" : "span", {}, title)),
    shown.map((line) => element(`p.${line.kind}`, {}, line.text)));
}

function belongsOnTimeline({ kind, text }) {
  const aboutInternalTopic = (kind === "change" || kind === "election") && text.startsWith("__");
  return kind !== "table" && kind !== "quiz" && (!aboutInternalTopic || byId("internal").checked);
}

function headlines(step, events) {
  const most = 3;
  const answers = events.filter((line) => line.kind === "answer");
  const verdict = step.command?.toLowerCase().startsWith("why") ? answers[0] : answers.at(-1);
  const notable = events.filter((line) => ["election", "risk", "loss", "broker", "write"].includes(line.kind) || line === verdict);
  return notable.length <= most ? notable : [...notable.slice(0, most), { kind: "more", text: "…" }];
}
