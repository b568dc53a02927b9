// The address holds the reader's choices, and `update` makes the page agree with it. Users' text is only ever set as text.
const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const distinct = values => [...new Set(values)];
const dark = matchMedia("(prefers-color-scheme: dark)");

const count = value => value.toLocaleString("en");
const times = value => `${value.toFixed(2)}×`;
const percent = value => `${(100 * value).toFixed(1)}%`;
const plain = value => (Math.abs(value) < 1000 ? value.toPrecision(3) : count(value));
const MEASURES = {
  interval_efficiency: ["Interval efficiency", times],
  coverage: ["Coverage", percent],
  worst_coverage: ["Worst term", percent],
  efficiency: ["Efficiency", times],
  srmse: ["sRMSE", plain],
  bias: ["Bias", plain],
  width: ["Interval width", times],
  failure_rate: ["Failed fits", percent],
};
const shown = (row, measure) => (row?.[measure] == null ? "–" : MEASURES[measure][1](row[measure]));
const sizeOf = row => `${row.n_expert}/${row.n_total}`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The first four values of a row are places in the list of names.
const records = own =>
  own.rows.map(row => Object.fromEntries(data.columns.map((key, i) => [key, i < 4 ? data.names[row[i]] : row[i]])));

let choices = new URLSearchParams(location.hash.slice(1));

function choose(name, value) {
  choices.set(name, value);
  location.replace(`#${choices}`);
  update();
}

// Fill a picker with options, each a value or a pair of a value and its text, and return the one that is chosen.
function pick(name, options, usual) {
  const select = document.querySelector(`select[name=${name}]`);
  select.replaceChildren(...options.map(own => (Array.isArray(own) ? new Option(own[1], own[0]) : new Option(own, own))));
  const values = [...select.options].map(option => option.value);
  select.value = [choices.get(name), usual, ...values].find(value => values.includes(value));
  select.parentElement.hidden = values.length < 2;
  select.onchange = () => choose(name, select.value);
  return select.value;
}

function update() {
  const boards = all(".board"), tracks = [...boards.map(board => board.dataset.track), ...data.cases.map(own => own.track)];
  const sizes = track => data.cases.filter(own => own.track === track).length;
  const track = pick("track", distinct(tracks), tracks.reduce((a, b) => (sizes(b) > sizes(a) ? b : a)));
  const cases = data.cases.filter(own => own.track === track);
  const title = pick("dataset", cases.map(own => own.title));
  const study = cases.find(own => own.title === title);
  let rows = records(study);
  const ranked = boards.filter(board => board.dataset.track === track);
  const sampler = pick("sampler", distinct([...ranked.map(board => board.dataset.sampler), ...rows.map(row => row.design)]));
  const intervals = pick("intervals", data.intervals);
  for (const board of boards) {
    board.hidden = !ranked.includes(board) || board.dataset.sampler !== sampler || board.dataset.intervals !== intervals;
  }
  for (const pane of all(".case")) pane.hidden = pane.dataset.dataset !== title;

  const seen = [pick("annotator", study.annotators), "all", "none"];
  rows = rows.filter(row => row.design === sampler && row.intervals === intervals && seen.includes(row.annotator));
  const how = data.intervals.find(([kind]) => kind === intervals)[1];
  document.getElementById("scope").textContent = rows.length
    ? `${title}, with ${sampler} labelling; methods ${how}.`
    : `${title} did not run with ${sampler} labelling and ${intervals} intervals. Choose others under Ranking.`;
  explore(study, rows);
}

function explore(study, rows) {
  const present = new Set(rows.map(sizeOf)), has = cell => present.has(cell.join("/"));
  const curves = study.curves.filter(([, , cells]) => cells.some(has));
  const heading = pick("curve", curves.map(([name]) => name));
  const [, x, cells] = curves.find(([name]) => name === heading) ?? ["", "n_expert", []];
  const known = Object.keys(MEASURES).filter(key => key !== "srmse" && rows.some(row => row[key] !== null));
  const measure = pick("measure", known.map(key => [key, MEASURES[key][0]])) || "failure_rate";
  const points = cells.filter(has), methods = distinct(rows.map(row => row.method));
  const words = ([n, total]) => `${count(n)} expert labels in ${count(total)} rows`;
  const size = pick("size", points.map(cell => [cell.join("/"), words(cell)]), study.headline.join("/"));
  const at = (method, key) => rows.find(row => row.method === method && sizeOf(row) === key);
  const along = cell => cell[x === "n_expert" ? 0 : 1];

  const lines = choices.has("lines") ? choices.get("lines").split("|") : data.featured;
  showLines(methods, lines);
  const series = methods.filter(method => lines.includes(method)).map(
    method => [method, points.map(cell => at(method, cell.join("/"))).filter(Boolean)]);
  for (const id of ["lines", "charts"]) document.getElementById(id).hidden = points.length < 2;
  if (points.length > 1) {
    library.then(() => [["chart", measure], ["srmse", "srmse"]].forEach(([id, y]) => draw(id, series, x, y, points.map(along))));
  }

  const tables = document.getElementById("tables"), wasOpen = tables.querySelector("details")?.open;
  if (!points.length) return tables.replaceChildren();
  const value = (row, key) => {
    const isBad = key.endsWith("coverage") && row?.[key] != null && row[key] < data.line;
    return element("span", { className: isBad ? "bad" : "" }, shown(row, key));
  };
  const here = methods.map(method => at(method, size)).filter(Boolean), where = words(size.split("/").map(Number));
  const number = own => (own === null ? "–" : plain(own));
  tables.replaceChildren(
    element("h4", {}, `${MEASURES[measure][0]} at every size, with sRMSE beneath`),
    table(
      ["Method", ...points.map(cell => `${x === "n_expert" ? "n" : "N"} = ${count(along(cell))}`)],
      methods.map(method => [method, ...points.map(cell => at(method, cell.join("/"))).map(
        row => element("span", {}, value(row, measure), element("small", {}, shown(row, "srmse"))))]),
    ),
    element("h4", {}, `With ${where}`),
    table(
      ["Method", ...Object.values(MEASURES).map(([name]) => name)],
      here.map(row => [row.method, ...Object.keys(MEASURES).map(key => value(row, key))]),
    ),
    element("p", { className: "aside" }, "Bias is in standard errors of the reference. The width is relative to expert-only as published."),
    element(
      "details",
      { open: Boolean(wasOpen) },
      element("summary", {}, `sRMSE of each coefficient, with ${where}`),
      table(
        ["Term", study.reference, "Std. error", ...here.map(row => row.method)],
        study.terms.map(([term, reference, error], i) => [
          term + (Math.abs(reference) < 2 * error ? " †" : ""),
          ...[reference, error, ...here.map(row => row.terms[i])].map(number),
        ]),
      ),
      element("p", { className: "aside" }, "† Within two standard errors of zero, which inflates its sRMSE."),
    ),
  );
  nameCells(tables);
}

function table(columns, rows) {
  const line = (tag, cells) =>
    element("tr", {}, ...cells.map((cell, i) => element(tag, { className: i ? "number" : "" }, cell)));
  const parts = [element("thead", {}, line("th", columns)), element("tbody", {}, ...rows.map(row => line("td", row)))];
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, ...parts));
}

// On a phone, each value stands under the name of its column.
function nameCells(root) {
  for (const own of all("table", root)) {
    const names = all("th", own).map(header => header.textContent);
    for (const cell of all("td:not(:first-child)", own)) cell.dataset.label = names[cell.cellIndex];
  }
}

function colourOf(method) {
  const parts = data.colours[method].match(/\w\w/g).map(part => parseInt(part, 16));
  return `rgb(${parts.map(part => Math.round(dark.matches ? part + 0.4 * (255 - part) : part))})`;
}

function showLines(methods, lines) {
  const legend = document.getElementById("lines"), focused = document.activeElement;
  legend.replaceChildren(legend.firstChild, ...methods.map(method => {
    const box = element("input", { type: "checkbox", value: method, checked: lines.includes(method) });
    box.onchange = () => choose("lines", [...lines.filter(own => own !== method), ...(box.checked ? [method] : [])].join("|"));
    return element("label", {}, box, element("i", { style: `background: ${colourOf(method)}` }), method);
  }));
  if (focused?.type === "checkbox") all("input", legend).find(box => box.value === focused.value)?.focus();
}

function draw(id, series, x, y, ticks) {
  const style = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  const isShare = MEASURES[y][1] === percent, axis = { gridcolor: style("rule"), zeroline: false, fixedrange: true, automargin: true };
  const traces = series.map(([method, rows]) => {
    rows = rows.filter(row => row[y] !== null && (isShare || row[y] > 1e-9)); // a log axis cannot show zero
    const name = method.replaceAll("&", "&amp;").replaceAll("<", "&lt;"); // the library reads tags in names
    return {
      name, x: rows.map(row => row[x]), y: rows.map(row => row[y]), text: rows.map(row => shown(row, y)),
      mode: "lines+markers", line: { color: colourOf(method), width: 2 }, hovertemplate: "%{text}",
    };
  });
  const heights = traces.flatMap(trace => trace.y), isWide = !isShare && Math.max(...heights) > 6 * Math.min(...heights);
  const xTitle = x === "n_expert" ? "expert labels (n)" : "rows with an LLM label (N)";
  const layout = {
    title: { text: MEASURES[y][0] + (y === "srmse" ? " (lower is better)" : ""), font: { size: 15 } },
    xaxis: { ...axis, type: "log", tickvals: ticks, ticktext: ticks.map(count), title: { text: xTitle } },
    yaxis: { ...axis, type: isShare ? "linear" : "log", tickformat: isShare ? ".0%" : "~g", dtick: isWide ? "D2" : null },
    showlegend: false, hovermode: "x unified", hoverlabel: { bgcolor: style("shade"), namelength: -1 },
    paper_bgcolor: style("paper"), plot_bgcolor: style("paper"), font: { color: style("ink") }, margin: { l: 10, r: 20, t: 36, b: 10 },
  };
  Plotly.react(id, traces, layout, { displayModeBar: false, responsive: true });
}

const library = (async () => {
  const packed = await fetch(`data:application/gzip;base64,${document.getElementById("library").textContent}`);
  const code = await new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(element("script", {}, code));
})();

// Rows are sorted within their groups, so that a method below the line stays there.
for (const button of all(".sortable th button")) {
  button.onclick = () => {
    const header = button.parentElement, own = header.closest("table");
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    all("th", own).forEach(other => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = row => {
      const value = Number(row.cells[header.cellIndex].dataset.value);
      return Number.isNaN(value) ? Number.MAX_VALUE : sign * value;
    };
    for (const body of own.tBodies) body.append(...all("tr:not(.group)", body).sort((a, b) => key(a) - key(b)));
  };
}

// A link within the page keeps the other choices.
for (const link of all('a[href^="#"]')) {
  link.onclick = event => {
    event.preventDefault();
    const track = new URLSearchParams(link.hash.slice(1)).get("track");
    if (track) choose("track", track);
    const target = document.getElementById(track ? "ranking" : link.hash.slice(1));
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  };
}

addEventListener("hashchange", () => {
  if (location.hash === `#${choices}`) return;
  choices = new URLSearchParams(location.hash.slice(1));
  update();
});
dark.onchange = update;
nameCells(document);
update();
