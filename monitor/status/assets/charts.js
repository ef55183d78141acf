// Draws each `.chart` from the JSON in its `data-chart`.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const FONT = "11px system-ui, 'Liberation Sans', sans-serif";
const PALETTE = ["blue", "violet", "teal", "pink"];

function format(value, ratio, digits = 4) {
  if (value == null) return "–";
  const shown = ratio ? value * 100 : value;
  const size = Math.abs(shown);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : size >= 1e4 ? "compact" : "standard";
  return shown.toLocaleString("en", { notation, maximumSignificantDigits: digits }) + (ratio ? "%" : "");
}

// A report keeps to its model's zone, as its periods do. A live page uses the reader's.
const PAGE_ZONE = document.body.dataset.zone;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

function clockTime(date) {
  const year = PAGE_ZONE || date.getFullYear() !== new Date().getFullYear() ? "numeric" : undefined;
  return date.toLocaleString([], { year, month: "short", day: "numeric", ...CLOCK, second: "2-digit", timeZone: PAGE_ZONE, timeZoneName: "short" });
}

function axis(more) {
  const grid = { stroke: colour("rule"), width: 1 };
  return { stroke: colour("soft"), font: FONT, labelFont: FONT, labelSize: 18, gap: 4, grid, ticks: { show: false }, ...more };
}

function numberAxis(ratio, more) {
  return axis({ values: (_, ticks) => ticks.map((tick) => format(tick, ratio, 6)), ...more });
}

const widestLabel = (_, labels) => 12 + 6.2 * Math.max(4, ...(labels ?? []).map((label) => label.length));

function line(label, name, more) {
  return { label, stroke: colour(name), width: 1.5, points: { show: false }, ...more };
}

// Tints the spans of time, each a start and an end. One that is brief still gets a visible stripe.
function shade(plot, spans) {
  const { left, top, width, height } = plot.bbox;
  const { min, max } = plot.scales.x;
  plot.ctx.fillStyle = `${colour("bad")}24`;
  plot.ctx.beginPath();
  for (const [start, end] of spans.filter(([start, end]) => start <= max && (end ?? max) >= min)) {
    const from = Math.max(left, plot.valToPos(start, "x", true));
    const to = Math.min(left + width, plot.valToPos(end ?? max, "x", true));
    plot.ctx.rect(from, top, Math.max(to - from, 2 * devicePixelRatio), height);
  }
  plot.ctx.fill();
}

// A metric over time. The scale takes in the alerts' `limits` and the values in `reach`. A `bare` chart has no axes.
// With `periods`, each point stands for a span of time: it has that span's start or date, and its pairs.
function overTime({ times, lines, limits, reach, ratio, breached, bare, shaded = [], periods, span, zone }) {
  const timeZone = zone ?? PAGE_ZONE;
  const tone = breached ? "bad" : "blue";
  // A value between two gaps has no line to show it.
  const lonely = (plot, at) => plot.data[at].flatMap((y, i, ys) => (y != null && ys[i - 1] == null && ys[i + 1] == null ? [i] : []));
  const styles = {
    upper: line("upper", tone, { width: 0 }),
    lower: line("lower", tone, { width: 0 }),
    baseline: line("baseline", "soft", { dash: [5, 4], width: 1 }),
    estimated: line("estimated", "violet", { dash: [2, 3] }),
    value: line("value", tone, { width: 2, points: { show: true, size: 5, fill: colour(tone), filter: lonely } }),
  };
  const names = Object.keys(styles).filter((name) => lines[name]);
  // The first intervals rest on a few pairs, and would flatten all the rest.
  const isBound = (name) => name === "upper" || name === "lower";
  const inView = (name) => lines[name].filter((y) => y != null).filter((_, at, ys) => !isBound(name) || at >= ys.length / 3 - 1);
  const fitted = [...limits, ...reach, ...names.flatMap(inView)];
  // Left to itself, uPlot shows a line of zeros on a scale up to 100, which for a ratio is 10,000%.
  const range = fitted.some(Boolean) ? uPlot.rangeNum(Math.min(...fitted), Math.max(...fitted), 0.1, true) : [0, 1];
  const [first, last] = span ?? [Math.min(times[0], times.at(-1) - 10), times.at(-1)];
  const tick = (time, step) => {
    const date = new Date(time * 1000);
    if (step >= 365 * 86400) return date.toLocaleDateString([], { year: "numeric", timeZone });
    if (step >= 28 * 86400) return date.toLocaleDateString([], { month: "short", year: "numeric", timeZone });
    const clock = date.toLocaleTimeString([], { ...CLOCK, second: step < 60 ? "2-digit" : undefined, timeZone });
    return step >= 86400 || /^00.00$/.test(clock) ? date.toLocaleDateString([], { month: "short", day: "numeric", timeZone }) : clock;
  };
  const heading = (time, at) => {
    if (!periods) return clockTime(new Date(time * 1000));
    const [start, pairs] = periods[at];
    return `${typeof start === "string" ? start : `from ${clockTime(new Date(start * 1000))}`}\nsamples  ${pairs.toLocaleString("en")}`;
  };
  return {
    data: [times, ...names.map((name) => lines[name]), ...limits.map((limit) => times.map(() => limit))],
    series: [{}, ...names.map((name) => styles[name]), ...limits.map(() => line("limit", "bad", { dash: [5, 4], width: 1 }))],
    bands: lines.upper && lines.lower ? [{ series: [1, 2], fill: `${colour(tone)}2e` }] : [],
    scales: { x: { range: [first, last] }, y: { range } },
    axes: [
      axis({ show: !bare, size: 26, gap: 8, space: 72, grid: { show: false }, values: (_, at, _a, _s, step) => at.map((time) => tick(time, step)) }),
      numberAxis(ratio, { show: !bare, size: widestLabel, space: 18 }),
    ],
    padding: bare ? [3, 3, 3, 3] : [8, 24, 0, 0],
    ...(timeZone && { tzDate: (time) => uPlot.tzDate(new Date(time * 1000), timeZone) }),
    hooks: { drawClear: [(plot) => shade(plot, shaded)] },
    heading,
    ratio,
  };
}

// Any other chart, such as a histogram.
function picture({ kind, x_label, y_label, lines, diagonal, ratio }) {
  const looks = {
    points: (name) => ({ paths: () => null, points: { show: true, size: 4, width: 0, fill: `${colour(name)}99` } }),
    bars: (name) => ({ paths: uPlot.paths.bars({ size: [0.88, 120] }), width: 0, fill: colour(name) }),
    curve: () => ({ width: 2, spanGaps: true }),
    dots: (name) => ({ width: 2, spanGaps: true, points: { show: true, size: 6, fill: colour(name) } }),
  };
  const tables = lines.map((one) => [one.x, one.y]);
  const series = lines.map((one, at) => line(one.name ?? y_label, PALETTE[at], looks[kind](PALETTE[at])));
  const scales = { x: { time: false } };
  if (diagonal) {
    const end = Math.min(1, 1.05 * Math.max(...tables.flat(2))) || 1;
    tables.push([[0, end], [0, end]]);
    series.push(line("", "soft", { dash: [5, 4], width: 1, spanGaps: true }));
    scales.x.range = [0, end];
    scales.y = { range: [0, end] };
  }
  if (kind === "points") {
    // Not joined like the diagonal, which would drop points that share an x.
    tables[0].push(lines[0].x.map(() => 0));
    series.push(line("", "soft", { dash: [5, 4], width: 1 }));
  }
  if (kind === "bars") {
    const [{ x }] = lines;
    const half = (x[1] - x[0] || 1) / 2;
    scales.x.range = [x[0] - 0.95 * half, x.at(-1) + 0.95 * half];
    scales.y = { range: (_, _low, high) => [0, high * 1.05] };
  }
  const whole = kind === "bars" && lines[0].x.every(Number.isInteger) && lines[0].x.length <= 30;
  return {
    data: tables.length > 1 ? uPlot.join(tables) : tables[0],
    series: [{}, ...series],
    scales,
    axes: [
      numberAxis(ratio?.x, { label: x_label, size: 24, space: 52, ...(whole && { incrs: [1, 2, 5, 10, 1e2, 1e3, 1e4, 1e6, 1e9] }) }),
      numberAxis(ratio?.y, { label: y_label, size: widestLabel, space: 32 }),
    ],
    padding: [8, 16, 0, 0],
    heading: (x) => `${x_label}  ${format(x, ratio?.x)}`,
    ratio: ratio?.y,
  };
}

function tooltip(element, heading, ratio) {
  const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
  element.append(tip);
  return (plot) => {
    const { idx, left } = plot.cursor;
    tip.hidden = idx == null;
    if (tip.hidden) return;
    const rows = plot.series.map((one, at) => at && one.label && plot.data[at][idx] != null && `${one.label}  ${format(plot.data[at][idx], ratio)}`);
    tip.textContent = [heading(plot.data[0][idx], idx), ...rows.filter(Boolean).reverse()].join("\n");
    const onLeft = left > plot.over.clientWidth / 2;
    Object.assign(tip.style, { left: onLeft ? "0" : "", right: onLeft ? "" : "0" });
  };
}

const drawn = new Map(); // by element: its plot, and what that was drawn from

// Draws the charts that are new or have changed. The reader's cursor, and so the tooltip, stays where it was.
function drawCharts({ all = false } = {}) {
  for (const [element, { plot }] of drawn) {
    if (element.isConnected) continue;
    plot.destroy();
    drawn.delete(element);
  }
  const sized = [...document.querySelectorAll(".chart")].map((element) => [element, element.clientWidth, element.clientHeight]);
  for (const [element, width, height] of sized) {
    const source = `${width} ${height} ${element.dataset.chart}`;
    const before = drawn.get(element);
    if (!width || (before?.source === source && !all)) continue;
    const { left, top } = before?.plot.cursor ?? { left: -10, top: -10 };
    before?.plot.destroy();
    element.replaceChildren();
    const chart = JSON.parse(element.dataset.chart);
    const { data, heading, ratio, hooks, ...options } = chart.times ? overTime(chart) : picture(chart);
    const cursor = { show: !chart.bare, left, top, y: false, points: { show: false }, drag: { x: false, y: false } };
    const setCursor = [tooltip(element, heading, ratio)];
    const plot = new uPlot({ width, height, legend: { show: false }, cursor, hooks: { ...hooks, setCursor }, ...options }, data, element);
    drawn.set(element, { plot, source });
  }
}
