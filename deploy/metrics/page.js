"use strict";

const REFRESH_MS = 2000;
const MOST_IN_LEGEND = 12;
const MOST_SHADED = 20;
const MOST_IN_HOVER = 8;
const COLOURS = ["#2b6cb0", "#dd6b20", "#2f855a", "#c53030", "#6b46c1", "#8c6d46", "#d53f8c", "#4a5568", "#a3a313", "#0987a0"];
const TIME_UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
const MARKS = {
  "warm-up": { colour: "#8a94a3", name: "warm-up" },
  fault: { colour: "#d93a1f", name: "fault", symbol: "triangle-down", height: 1 },
  ctl: { colour: "#7b3fc4", name: "ctl action", symbol: "diamond", height: 0 },
};
const BAD_STATES = ["stalled", "failed", "interrupted", "killed"];

const cards = new Map();
const colours = new Map();
let drawn = "";

function element(tag, parent, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

async function get(name) {
  const answer = await fetch(name);
  if (!answer.ok) throw new Error(await answer.text());
  return answer.text();
}

function nameOf(labels) {
  return Object.entries(labels)
    .map(([label, value]) => (/^\d+$/.test(value) ? `${label} ${value}` : value))
    .join(" ");
}

// Plotly reads tags in a name, and names come from users.
function asText(name) {
  return name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function colourOf(section, name) {
  const own = colours.get(section) ?? colours.set(section, new Map()).get(section);
  if (!own.has(name)) own.set(name, COLOURS[own.size % COLOURS.length]);
  return own.get(name);
}

function timeUnit(seconds, least = 3) {
  return TIME_UNITS.find(([, size]) => seconds >= least * size) ?? ["s", 1];
}

function timeText(seconds, least = 2) {
  const [name, size] = timeUnit(seconds, least);
  return `${Number((seconds / size).toPrecision(4))} ${name}`;
}

function cardsOf(section) {
  if (!cards.has(section.name)) {
    const main = document.querySelector("main");
    element("h2", main, section.title);
    const charts = element("div", main, "", "charts");
    cards.set(section.name, section.charts.map((chart) => {
      const card = element("section", charts, "", "chart");
      element("h3", card, chart.title);
      return [element("div", card, "", "plot"), element("div", card, "", "note")];
    }));
  }
  return cards.get(section.name);
}

// The axis of a chart's values, and what they are divided by.
function valueAxis(chart, largest) {
  if (chart.unit === "fraction") return [{ tickformat: ".2~%" }, 1];
  if (chart.unit === "bytes") return [{ tickformat: ".3~s", ticksuffix: "B" }, 1];
  const plain = { exponentformat: largest < 1e7 && largest > 1e-5 ? "none" : "e", separatethousands: true, hoverformat: ",.4~r" };
  if (chart.unit !== "seconds") return [plain, 1];
  const [name, size] = timeUnit(largest);
  return [{ ...plain, exponentformat: "none", ticksuffix: ` ${name}` }, size];
}

// Each value is drawn level across its step. A point in the middle has the text for the pointer.
function steps(edges, values) {
  return {
    x: values.flatMap((_, k) => [edges[k], (edges[k] + edges[k + 1]) / 2, edges[k + 1]]),
    y: values.flatMap((value) => [value, value, value]),
  };
}

// One symbol for the faults, and one for the actions, that begin within each hundredth of the run.
function markTraces(drawing, size) {
  const end = drawing.edges_s.at(-1);
  return ["fault", "ctl"].map((kind) => {
    const near = new Map();
    for (const mark of drawing.marks.filter((mark) => mark.kind === kind)) {
      const place = Math.round((100 * mark.start_s) / end);
      (near.get(place) ?? near.set(place, []).get(place)).push(mark);
    }
    const describe = (mark) => asText(`${mark.text}, at ${timeText(mark.start_s)}`)
      + (mark.end_s > mark.start_s ? ` for ${timeText(mark.end_s - mark.start_s)}` : "");
    const more = (marks) => (marks.length > MOST_IN_HOVER ? [`and ${marks.length - MOST_IN_HOVER} more`] : []);
    return {
      meta: kind,
      x: [...near.values()].map(([first]) => Math.min(first.start_s, end) / size),
      y: [...near.values()].map(() => MARKS[kind].height),
      text: [...near.values()].map((marks) => [...marks.slice(0, MOST_IN_HOVER).map(describe), ...more(marks)].join("<br>")),
      yaxis: "y2",
      mode: "markers",
      marker: { symbol: MARKS[kind].symbol, color: MARKS[kind].colour, size: 8 },
      hovertemplate: "%{text}<extra></extra>",
      showlegend: false,
      cliponaxis: false,
    };
  }).filter((trace) => trace.x.length);
}

// The warm-up is shaded, and so are faults. Those that are many, or last the whole run, get only a strip at the top.
function markShapes(drawing, section, size) {
  const end = drawing.edges_s.at(-1);
  const spans = [];
  const marks = drawing.marks.toSorted((a, b) => a.start_s - b.start_s);
  const throughout = (mark) => mark.start_s === 0 && (mark.end_s ?? end) >= end;
  const faults = marks.filter((mark) => mark.kind === "fault");
  for (const mark of faults.filter((mark) => !throughout(mark))) {
    const until = mark.end_s ?? end;
    if (spans.length && mark.start_s <= spans.at(-1)[1] + end / 1000) spans.at(-1)[1] = Math.max(spans.at(-1)[1], until);
    else spans.push([mark.start_s, until]);
  }
  const shape = (kind, from, until, style) => ({
    name: kind, type: "rect", yref: "paper", x0: from / size, x1: Math.min(until, end) / size, y0: 0, y1: 1,
    layer: "below", fillcolor: MARKS[kind].colour, opacity: 0.12, line: { width: 0 }, ...style,
  });
  const actions = marks.filter((mark) => mark.kind === "ctl");
  const dotted = { type: "line", opacity: 0.7, line: { width: 1, dash: "dot", color: MARKS.ctl.colour } };
  return [
    ...marks.filter((mark) => mark.kind === "warm-up" && mark.what === section.name)
      .map((mark) => shape("warm-up", 0, mark.end_s ?? end, { opacity: 0.22 })),
    ...spans.map(([from, until]) => shape("fault", from, until, spans.length > MOST_SHADED ? { y0: 0.95, opacity: 0.5 } : {})),
    ...(faults.some(throughout) ? [shape("fault", 0, end, { y0: 0.985, opacity: 0.5 })] : []),
    ...(actions.length > MOST_SHADED ? [] : actions.map((mark) => shape("ctl", mark.start_s, mark.start_s, dotted))),
  ];
}

function draw(drawing, section, chart, [plot, note]) {
  const end = drawing.edges_s.at(-1);
  const [unit, size] = timeUnit(end);
  const largest = Math.max(0, ...chart.lines.map((line) => Math.max(...line.values.map(Math.abs))));
  const [yaxis, divisor] = valueAxis(chart, largest);
  const traces = chart.lines.map((line) => ({
    name: asText(nameOf(line.labels)),
    ...steps(drawing.edges_s.map((time) => time / size), line.values.map((value) => (value === null ? null : value / divisor))),
    mode: "lines",
    line: { width: 1.5, color: colourOf(section.name, nameOf(line.labels)), simplify: false },
  }));
  traces.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (chart.stacked) stack(traces);
  note.textContent = chart.error || (traces.length ? "" : "No data");
  const axis = { gridcolor: "#eceef1", zerolinecolor: "#c6cbd2", automargin: true, visible: traces.length > 0 };
  return Plotly.react(plot, traces.length ? [...traces, ...markTraces(drawing, size)] : [], {
    margin: { l: 50, r: 14, t: 10, b: 26 },
    font: { family: "system-ui, sans-serif", size: 11 },
    xaxis: { ...axis, ticksuffix: ` ${unit}`, exponentformat: "none", hoverformat: ",.4~r", range: [0, end / size] },
    yaxis: { ...axis, ...yaxis, rangemode: "tozero", ...(largest ? {} : { range: [0, chart.unit === "bytes" ? 1000 : 1] }) },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: traces.length ? markShapes(drawing, section, size) : [],
    showlegend: traces.length <= MOST_IN_LEGEND && traces.some((trace) => trace.name),
    legend: { orientation: "h", traceorder: "normal", x: 0, y: -0.16, yanchor: "top" },
    hovermode: traces.length <= MOST_IN_LEGEND ? "x unified" : "closest",
    uirevision: unit,
  }, { displayModeBar: false, responsive: true });
}

// Plotly's own stacking cannot draw steps, which have two values at one time.
function stack(traces) {
  traces.forEach((trace, k) => Object.assign(trace, {
    customdata: trace.y,
    hovertemplate: "%{customdata:,.4~r}",
    fill: "tonexty",
    y: trace.y.map((value, i) => (value ?? 0) + (k ? traces[k - 1].y[i] : 0)),
  }));
}

function showKey(drawing) {
  const key = document.getElementById("key");
  const [first, second] = drawing.edges_s;
  key.textContent = second ? `in steps of ${timeText(second - first, 1)}` : "";
  for (const [kind, { colour, name }] of Object.entries(MARKS)) {
    if (drawing.marks.some((mark) => mark.kind === kind)) element("span", key, name).style.setProperty("--colour", colour);
  }
}

function drawAll(drawing) {
  showKey(drawing);
  return Promise.all(drawing.sections.flatMap((section) => cardsOf(section).map((card, k) => draw(drawing, section, section.charts[k], card))));
}

function showState(run) {
  document.title = `${run.run} · ${run.state} · gridloom`;
  document.getElementById("run").textContent = run.run;
  const bad = BAD_STATES.includes(run.state);
  Object.assign(document.getElementById("state"), { textContent: `${run.mode} run, ${run.text}`, className: bad ? "bad" : "" });
  const box = document.getElementById("alerts");
  box.replaceChildren();
  if (bad && !run.going) element("p", box, `${run.error ?? `The run was ${run.state}.`}\nNone of its nodes is running now.`);
  for (const alert of run.alerts) element("p", box, [nameOf(alert.labels), alert.text].filter(Boolean).join(": "));
}

async function refresh() {
  let again = true;
  try {
    const run = JSON.parse(await get("state.json"));
    showState(run);
    const text = await get("charts.json");
    if (text !== drawn) await drawAll(JSON.parse(text));
    drawn = text;
    again = run.going;
  } catch (error) {
    Object.assign(document.getElementById("state"), { textContent: `Not updating: ${error.message}`, className: "bad" });
  }
  if (again) setTimeout(refresh, REFRESH_MS);
}

refresh();
