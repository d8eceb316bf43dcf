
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
  const scene = await source.scene(number);
  if (drawing !== drawings) return; // a later one has overtaken it
  const controls = source.live ? { enabled: chosen === null, order } : null;
  drawNarration(number);
  drawControllers(scene.controllers ?? [], controls);
  page = drawBoard(scene, controls, { page, hint: recording.hint });
  drawPrintout(source.steps[number - source.oldest]);
  drawTimeline(source, number, go);
  document.body.classList.toggle("past", source.live && chosen !== null);
  const position = chosen === null ? "● Live" : `${source.live ? "The past: step" : "Step"} ${number + 1} of ${newest() + 1}`;
  redraw(byId("position"), position, () => position);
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

function order(verb, node) {
  notify("");
  source.order(verb, node).catch((error) => notify(error.message));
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

for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", act);
byId("finder").addEventListener("input", () => turnTo(0));
window.addEventListener("resize", revealCurrentStep);
document.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || event.target === byId("filter") || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});

if (source.live) {
  byId("last").textContent = "Now";
  follow();
} else {
  refresh();
}
