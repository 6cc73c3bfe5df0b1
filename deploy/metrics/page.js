"use strict";

const REFRESH_MS = 2000;
const MOST_IN_LEGEND = 12;
const COLOURS = ["#2b6cb0", "#dd6b20", "#2f855a", "#c53030", "#6b46c1", "#8c6d46", "#d53f8c", "#4a5568", "#a3a313", "#0987a0"];
const TIME_UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const AXES = {
  number: {},
  fraction: { tickformat: ".2~%" },
  bytes: { tickformat: ".3~s", ticksuffix: "B" },
  seconds: { tickformat: ".3~s", ticksuffix: "s" },
};

const cards = new Map();
const colours = new Map();

function element(tag, parent, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

async function ask(kind, parameters) {
  const answer = await (await fetch(`api/v1/${kind}?${new URLSearchParams(parameters)}`)).json();
  if (answer.status !== "success") throw new Error(answer.error);
  return answer.data.result;
}

function nameOf(metric) {
  return Object.entries(metric)
    .filter(([label]) => label !== "run")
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

function makeCards(layout) {
  const main = document.querySelector("main");
  for (const section of layout.sections) {
    element("h2", main, section.title);
    const charts = element("div", main, "", "charts");
    for (const chart of section.charts) {
      const card = element("section", charts, "", "chart");
      element("h3", card, chart.title);
      cards.set(`${section.title}/${chart.title}`, [element("div", card, "", "plot"), element("div", card, "", "note")]);
    }
  }
}

async function draw(section, chart, range, clock) {
  const [plot, note] = cards.get(`${section.title}/${chart.title}`);
  let lines = [];
  try {
    lines = await ask("query_range", { query: chart.query, ...range });
    note.textContent = lines.length ? "" : "No data";
  } catch (error) {
    note.textContent = error.message;
  }
  const traces = lines.map((line) => {
    const values = new Map(line.values);
    const name = nameOf(line.metric);
    return {
      name: asText(name),
      x: clock.stamps.map((stamp) => clock.at.get(stamp) / clock.unit[1]),
      y: clock.stamps.map((stamp) => (Number.isFinite(Number(values.get(stamp))) ? Number(values.get(stamp)) : null)),
      mode: "lines",
      line: { width: 1.5, color: colourOf(section.title, name) },
      stackgroup: chart.stacked ? "all" : undefined,
    };
  });
  traces.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const axis = { gridcolor: "#eceef1", zerolinecolor: "#c6cbd2", automargin: true, visible: lines.length > 0 };
  const flat = traces.every((trace) => trace.y.every((y) => !y));
  await Plotly.react(plot, traces, {
    margin: { l: 50, r: 14, t: 8, b: 26 },
    font: { family: "system-ui, sans-serif", size: 11 },
    xaxis: { ...axis, ticksuffix: ` ${clock.unit[0]}`, range: [0, clock.end / clock.unit[1] || 1] },
    yaxis: { ...axis, ...AXES[chart.unit], rangemode: "tozero", ...(flat ? { range: [0, 1] } : {}) },
    showlegend: traces.length <= MOST_IN_LEGEND && traces.some((trace) => trace.name),
    legend: { orientation: "h", traceorder: "normal", x: 0, y: -0.16, yanchor: "top" },
    hovermode: traces.length <= MOST_IN_LEGEND ? "x unified" : "closest",
    uirevision: "kept",
  }, { displayModeBar: false, responsive: true });
}

// Prometheus knows only the wall clock. The run's own clock is a series, and every chart is drawn against that.
async function readClock(layout) {
  const [line] = await ask("query_range", { query: layout.clock, ...layout.range });
  const at = new Map((line?.values ?? []).map(([stamp, value]) => [stamp, Number(value)]));
  const stamps = [...at.keys()].filter((stamp, k, all) => k + 1 === all.length || at.get(all[k + 1]) !== at.get(stamp));
  const end = at.get(stamps.at(-1)) ?? 0;
  return { at, stamps, end, unit: TIME_UNITS.find(([, seconds]) => end >= 3 * seconds) ?? TIME_UNITS.at(-1) };
}

async function showAlerts(layout) {
  const firing = layout.running ? await ask("query", { query: layout.firing }) : [];
  const box = document.getElementById("alerts");
  box.replaceChildren();
  for (const { metric: { __name__, alertname, alertstate, ...labels } } of firing) {
    element("p", box, [nameOf(labels), layout.alerts[alertname] ?? alertname].filter(Boolean).join(": "));
  }
}

async function refresh() {
  const state = document.getElementById("state");
  let again = true;
  try {
    const layout = await (await fetch("layout.json")).json();
    document.title = `${layout.run} · gridloom`;
    document.getElementById("run").textContent = layout.run;
    if (!cards.size) makeCards(layout);
    const clock = await readClock(layout);
    const drawn = layout.sections.flatMap((section) => section.charts.map((chart) => draw(section, chart, layout.range, clock)));
    await Promise.all([...drawn, showAlerts(layout)]);
    const reached = `${(clock.end / clock.unit[1]).toFixed(1)} ${clock.unit[0]}`;
    state.textContent = `${layout.mode} run, ${layout.running ? "now at" : "ended at"} ${reached} of model time`;
    again = layout.running;
  } catch (error) {
    state.textContent = `Not updating: ${error.message}`;
  }
  if (again) setTimeout(refresh, REFRESH_MS);
}

refresh();
