// Keeps a live page fresh by fetching it again. What the reader has chosen is in the address, and nowhere else.

const REFRESH_MS = 5000;
const PATIENCE_MS = 4000; // for an answer, before the page says that it is out of date
const GIVE_UP_MS = 20000; // before the request is made anew
const SELECTION_MS = 30000; // for which a reader who has selected some text is left undisturbed
const UNREACHABLE_ICON = `data:image/svg+xml,${encodeURIComponent(
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 8 8'><path d='M1 1l6 6m0-6l-6 6' stroke='#e09100' stroke-width='1.6'/></svg>",
)}`;

const icon = (page) => page.querySelector("link[rel=icon]");
let selectedAt = -Infinity;
let latestRequest = null;
let timer = null;

function writeTimes(page) {
  for (const time of page.querySelectorAll("time")) time.textContent = clockTime(new Date(time.dateTime));
}

// Defaults go into the address too, so that a refresh cannot put another model or window under the reader.
function pinAddress() {
  const { address } = document.querySelector("main").dataset;
  if (address && address !== location.search) history.replaceState(null, "", address);
}

// Changes only what differs, which keeps focus, scrolling and tooltips.
function morphInto(page) {
  writeTimes(page);
  const callbacks = {
    beforeNodeMorphed(present, wanted) {
      if (!present.dataset?.chart) return true;
      present.dataset.chart = wanted.dataset.chart;
      return false;
    },
    beforeAttributeUpdated: (name) => name !== "open",
  };
  Idiomorph.morph(document.querySelector("main"), page.querySelector("main"), { ignoreActiveValue: true, callbacks });
  pinAddress();
  drawCharts();
}

// An old page must never pass for a healthy one, not even in a tab in the background.
function showTrouble(cause) {
  const banner = document.getElementById("trouble");
  Object.assign(banner, { textContent: cause && `Out of date: ${cause} Trying again…`, hidden: !cause });
  document.body.classList.toggle("stale", Boolean(cause));
  if (!cause) return;
  document.title = "Out of date · model-monitor";
  icon(document).href = UNREACHABLE_ICON;
}

// The page at the present address, or else why there is none.
async function fetchPage(signal) {
  try {
    // Not `location.href`, which may hold a password that `fetch` would refuse.
    const answer = await fetch(location.origin + location.pathname + location.search, { signal });
    const text = await answer.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    if (answer.ok && "live" in page.body.dataset) return { page };
    const isJson = answer.headers.get("Content-Type") === "application/json";
    return { trouble: `the monitor answered ${answer.status}${isJson ? `: ${JSON.parse(text).error}` : ""}.` };
  } catch {
    return { trouble: "the monitor cannot be reached." };
  }
}

async function refresh({ asked = false } = {}) {
  clearTimeout(timer);
  latestRequest?.abort();
  const request = new AbortController();
  latestRequest = request;
  const overdue = setTimeout(showTrouble, PATIENCE_MS, "the monitor does not answer.");
  const hopeless = setTimeout(() => request.abort(), GIVE_UP_MS);
  const { page, trouble = "" } = await fetchPage(request.signal);
  [overdue, hopeless].forEach(clearTimeout);
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  showTrouble(trouble);
  if (!page) return;
  document.title = page.title;
  icon(document).href = icon(page).href;
  const isCopying = !getSelection().isCollapsed && performance.now() - selectedAt < SELECTION_MS;
  if (asked || !isCopying) morphInto(page);
}

async function follow(event) {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const { search, hash } = link;
  history.pushState(null, "", search);
  await refresh({ asked: true });
  if (hash) document.querySelector(hash)?.scrollIntoView({ block: "nearest" });
}

function search({ target }) {
  const query = new URLSearchParams(location.search);
  query.set("search", target.value);
  query.delete("page");
  history.replaceState(null, "", `?${query}`);
  refresh({ asked: true });
}

addEventListener("resize", () => drawCharts());
addEventListener("toggle", () => drawCharts(), true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts({ all: true }));
writeTimes(document);
drawCharts();
if ("live" in document.body.dataset) {
  pinAddress();
  addEventListener("click", follow);
  addEventListener("input", search);
  addEventListener("popstate", () => refresh({ asked: true }));
  document.addEventListener("selectionchange", () => (selectedAt = performance.now()));
  timer = setTimeout(refresh, REFRESH_MS);
}
