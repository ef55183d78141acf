// Switches windows, and keeps a live page fresh by fetching it again.

const REFRESH_MS = 5000;
const chosenWindows = new Map();
let touchedAt = -Infinity;

function show() {
  for (const model of document.querySelectorAll(".model")) {
    const buttons = [...model.querySelectorAll(".tabs button")];
    const chosen = buttons.find((button) => button.value === chosenWindows.get(model.id));
    if (!chosen) continue;
    buttons.forEach((button) => button.setAttribute("aria-pressed", button === chosen));
    model.querySelectorAll("[data-window]").forEach((panel) => (panel.hidden = panel.dataset.window !== chosen.value));
  }
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }
  drawCharts();
}

function replaceWith(page) {
  const boxes = () => [...document.querySelectorAll("[data-scroll]")];
  const scrolled = new Map(boxes().map((box) => [box.dataset.scroll, [box.scrollLeft, box.scrollTop]]));
  const position = [scrollX, scrollY];
  const focused = document.activeElement.id;
  document.querySelectorAll("details[open]").forEach(({ id }) => page.getElementById(id)?.toggleAttribute("open", true));
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.querySelector("link[rel=icon]").href = page.querySelector("link[rel=icon]").href;
  document.title = page.title;
  show();
  boxes().forEach((box) => box.scrollTo(...(scrolled.get(box.dataset.scroll) ?? [0, 0])));
  document.getElementById(focused)?.focus({ preventScroll: true });
  scrollTo(...position);
}

// An old page must never pass for a healthy one.
function setTrouble(text, stale) {
  Object.assign(document.getElementById("trouble"), { textContent: text, hidden: !text });
  document.body.classList.toggle("stale", stale);
}

async function refresh() {
  // A reader who points at a chart or copies some text gets a while undisturbed.
  const patience = getSelection().isCollapsed ? 2000 : 30000;
  if (document.hidden || performance.now() - touchedAt < patience) return setTimeout(refresh, 500);
  try {
    // Not `location.href`, which may hold a password that `fetch` would refuse.
    const answer = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(20000) });
    if (!answer.ok) throw new Error(`it answered ${answer.status}`);
    replaceWith(new DOMParser().parseFromString(await answer.text(), "text/html"));
    setTrouble("", false);
  } catch (error) {
    setTrouble(`Out of date: the monitor cannot be reached (${error.message}). Trying again…`, true);
  }
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("click", ({ target }) => {
  if (!target.matches(".tabs button")) return;
  chosenWindows.set(target.closest(".model").id, target.value);
  show();
});
for (const event of ["pointerdown", "pointermove"]) {
  addEventListener(event, ({ target, type }) => {
    if (type === "pointerdown" || target.closest?.(".chart")) touchedAt = performance.now();
  });
}
addEventListener("resize", drawCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
show();
if ("live" in document.body.dataset) setTimeout(refresh, REFRESH_MS);
