"use strict";
const table = document.getElementById("summary");
const rows = [...table.tBodies];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function band(x, middle, data) {
  const edge = (share, sign) =>
    middle.map((y) => (y === null ? null : y + sign * (Math.abs(y) * share + data.absolute)));
  const plain = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", connectgaps: true };
  return [
    { ...plain, y: edge(data.below, -1), showlegend: false },
    { ...plain, y: edge(data.above, 1), name: "tolerance", fill: "tonexty", fillcolor: colour("--band") },
  ];
}

function comparison(data) {
  const x = data.steps;
  const summarised = data.summary && data.window;
  const twice = (value) => [value, value];
  const mode = x.length < 5 ? "lines+markers" : "lines";
  const line = (name, y, style) => ({ x, y, name, mode, line: style, connectgaps: true });
  const traces = [
    ...(summarised ? band(data.window, twice(data.summary[0]), data) : band(x, data.golden, data)),
    line("golden", data.golden, { color: colour("--quiet"), dash: "dash", width: 1.5 }),
    line("run", data.run, { color: colour("--run"), width: 1.5 }),
  ];
  if (summarised) {
    const style = { color: colour("--run"), width: 4 };
    traces.push({ ...line("run, as CI sums it up", twice(data.summary[1]), style), x: data.window });
  }
  // Where the run has no value, the failure is marked on the golden.
  const heights = new Map(x.map((step, i) => [step, data.run[i] ?? data.golden[i]]));
  if (data.failing.length) {
    const marker = { symbol: "x", size: 7, color: colour("--bad") };
    const y = data.failing.map((step) => heights.get(step));
    traces.push({ x: data.failing, y, name: "failing", mode: "markers", marker });
  }
  return traces;
}

// The first step often takes many times as long. A double click brings it into view.
function rangeWithoutFirstStep(data) {
  if (!data.steps || data.steps.length < 10 || data.failing.includes(data.steps[0])) return undefined;
  const later = [...data.golden.slice(1), ...data.run.slice(1)].filter((y) => y !== null);
  const low = later.reduce((a, b) => Math.min(a, b), Infinity);
  const high = later.reduce((a, b) => Math.max(a, b), -Infinity);
  const outlier = low > 0 && Math.max(data.golden[0], data.run[0]) > 2 * high;
  return outlier ? [low * 0.85, high * 1.15] : undefined;
}

// Sizes are drawn in the unit that the text gives them in.
function inUnit(data) {
  if (!data.unitSize) return data;
  const scale = (values) => values?.map((y) => (y === null ? null : y / data.unitSize));
  const scaled = ["golden", "run", "summary", "levels"].map((key) => [key, scale(data[key])]);
  return { ...data, ...Object.fromEntries(scaled), absolute: data.absolute / data.unitSize };
}

// Curves that differ in their last digits look like one, so their difference has its own axis.
function difference(data) {
  if (!data.steps || data.steps.length < 2) return [];
  const y = data.golden.map((golden, i) =>
    golden && data.run[i] !== null ? (100 * (data.run[i] - golden)) / Math.abs(golden) : null,
  );
  if (!y.some(Boolean)) return [];
  const line = { color: colour("--doubt"), width: 1.5 };
  return [{ x: data.steps, y, yaxis: "y2", name: "difference", mode: "lines", line, connectgaps: true }];
}

function draw(chart) {
  chart.numbers ??= inUnit(JSON.parse(chart.querySelector("script").textContent));
  const data = chart.numbers;
  const level = { x: data.dates, y: data.levels, text: data.commits, name: "level" };
  const traces = data.dates
    ? [{ ...level, mode: "lines+markers", line: { shape: "hv", color: colour("--run") } }]
    : comparison(data);
  const axis = { gridcolor: colour("--rule"), zeroline: false, automargin: true };
  const below = difference(data);
  const ticksuffix = data.unit ? ` ${data.unit}` : "";
  const shapes = (data.window ? [data.window] : []).map(([x0, x1]) => ({
    type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1,
    line: { color: colour("--doubt"), dash: "dot", width: 1.5 },
    label: { text: "CI's window", textposition: "top left", font: { size: 11, color: colour("--doubt") } },
  }));
  const layout = {
    shapes,
    margin: { l: 8, r: 8, t: 24, b: 8 },
    paper_bgcolor: colour("--paper"),
    plot_bgcolor: colour("--paper"),
    font: { color: colour("--ink"), size: 11 },
    legend: { orientation: "h", y: -0.14, traceorder: "normal" },
    hovermode: "x unified",
    xaxis: { ...axis, anchor: below.length ? "y2" : "y" },
    yaxis: { ...axis, ticksuffix, domain: [below.length ? 0.38 : 0, 1], range: rangeWithoutFirstStep(data) },
    yaxis2: {
      ...axis, domain: [0, 0.3], ticksuffix: "%", exponentformat: "e", rangemode: "tozero",
      zeroline: true, zerolinecolor: colour("--quiet"),
    },
  };
  const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]];
  Plotly.react(chart, [...traces, ...below], layout, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

function toggle(row) {
  const detail = row.rows[1];
  detail.hidden = !detail.hidden;
  row.querySelector(".open").setAttribute("aria-expanded", String(!detail.hidden));
  if (!detail.hidden) detail.querySelectorAll(".chart").forEach(draw);
}

function filter() {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/);
  const outcome = document.getElementById("outcome").value;
  for (const row of rows) {
    const text = row.rows[0].textContent.toLowerCase();
    row.hidden = !(words.every((word) => text.includes(word)) && [row.dataset.outcome, ""].includes(outcome));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${rows.length}`;
}

function sort(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cell = (row) => row.rows[0].cells[header.cellIndex];
  const order = (a, b) =>
    "sort" in a.dataset ? a.dataset.sort - b.dataset.sort : a.textContent.localeCompare(b.textContent);
  table.append(...[...rows].sort((a, b) => sign * order(cell(a), cell(b))));
}

for (const row of rows) row.rows[0].addEventListener("click", () => toggle(row));
for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sort(header));
for (const outcome of new Set(rows.map((row) => row.dataset.outcome))) {
  document.getElementById("outcome").add(new Option(outcome));
}
for (const id of ["filter", "outcome"]) document.getElementById(id).addEventListener("input", filter);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  document.querySelectorAll(".detail:not([hidden]) .chart").forEach(draw),
);
filter();
if (rows.length && rows.length <= 10) toggle(rows[0]);
