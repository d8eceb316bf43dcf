
// The page's state, and its controls.

const recording = JSON.parse(byId("recording").textContent);
const source = recording.steps ? recordedSource(recording.steps) : liveSource();
const pollMillis = 300;

/** The step that the user has gone to. Live, null follows the newest. */
let chosen = source.live ? null : Math.max(Number.parseInt(location.hash.slice(1)) - 1 || 0, 0);
let page = 0;
let drawings = 0;

const newest = () => source.oldest + source.steps.length - 1;
const current = () => Math.min(Math.max(chosen ?? Infinity, source.oldest), newest());
const notify = (text) => { byId("notice").textContent = text; };

async function draw() {
  const number = current();
  const drawing = ++drawings;
  const scene = await source.scene(chosen === null ? "now" : number);
  if (drawing !== drawings) return; // a later one has overtaken it
  const controls = source.live ? { enabled: chosen === null, send } : null;
  const step = source.steps[number - source.oldest];
  drawNarration(number);
  drawQuestion(step, clicks.forward);
  drawWaits(scene.waits ?? []);
  drawControllers(scene.controllers ?? [], controls);
  page = drawBoard(scene, controls, page);
  drawPrintout(step);
  drawTimeline(source, number, go);
  document.body.classList.toggle("past", source.live && chosen !== null);
  const position = chosen === null ? "● Live" : `${source.live ? "The past: step" : "Step"} ${number + 1} of ${newest() + 1}`;
  redraw(byId("position"), position, () => position);
  fitToWindow();
}

/** Draws a crowded step smaller, since nobody scrolls a projector. Many partitions scroll all the same. */
function fitToWindow() {
  const main = document.querySelector("main");
  const overflows = (box) => box.scrollHeight > box.clientHeight + 1;
  const crowded = () => [main, ...main.querySelectorAll(".scrolls")].some(overflows);
  let percent = 100;
  main.style.zoom = "";
  if (isNarrow() || byId("cluster").classList.contains("dense")) return;
  while (percent > 60 && crowded()) {
    percent -= 4;
    main.style.zoom = `${percent}%`;
  }
}

/** Narration stays up until there is more, since it may speak of several commands. */
function drawNarration(number) {
  const told = source.steps.slice(0, number - source.oldest + 1).findLast((step) => step.narration)?.narration ?? "";
  const paragraphs = told.split("\n").filter((paragraph) => paragraph && paragraph !== recording.title);
  byId("narration").hidden = !source.steps.some((step) => step.narration && step.narration !== recording.title);
  redraw(byId("narration"), paragraphs, () => paragraphs.map((paragraph) => element("p", {}, paragraph)));
}

const refresh = () => draw().catch((error) => notify(error.message));

function go(number) {
  chosen = source.live && number >= newest() ? null : Math.min(Math.max(number, source.oldest), newest());
  if (!source.live) history.replaceState(null, "", `#${chosen + 1}`);
  refresh();
}

function turnTo(number) {
  page = number;
  refresh();
}

function send(path, body) {
  notify("");
  source.send(path, body).catch((error) => notify(error.message));
}

async function follow() {
  const silent = "The cluster does not answer. Is gokraft dev still running?";
  try {
    await source.catchUp();
    await draw();
    if (byId("notice").textContent === silent) notify("");
  } catch {
    notify(silent);
  }
  setTimeout(follow, pollMillis);
}

const clicks = {
  first: () => go(0),
  back: () => go(current() - 1),
  forward: () => go(current() + 1),
  last: () => go(Infinity),
  "previous-page": () => turnTo(page - 1),
  "next-page": () => turnTo(page + 1),
};
// A presenter's remote sends PageUp and PageDown.
const keys = {
  Home: clicks.first, ArrowLeft: clicks.back, PageUp: clicks.back, ArrowRight: clicks.forward, PageDown: clicks.forward, End: clicks.last,
  "/": () => byId("filter").focus(),
};

/** A text box keeps the keys that move within its text, and never the remote's. */
function edits({ target, key }) {
  if (!target.matches("input:not([type=checkbox])") || key.startsWith("Page")) return false;
  return key === "/" || target.value !== "";
}

for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", act);
byId("finder").addEventListener("input", () => turnTo(0));
byId("new-topic").addEventListener("submit", (event) => {
  event.preventDefault();
  send("requests", { verb: "create", topic: byId("topic").value.trim() });
  go(Infinity);
});
window.addEventListener("resize", () => refresh().then(revealCurrentStep));
document.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || edits(event) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});

if (source.live) {
  byId("last").textContent = "Now";
  byId("new-topic").hidden = false;
  byId("new-record").hidden = false;
  follow();
} else {
  refresh();
}
