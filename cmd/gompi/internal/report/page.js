"use strict";
// Draws the charts that chart.go describes, and sorts the tables. Names from the files only ever
// reach textContent and fillText, so they stay text.

const FAINT = "#5d6878", GRID = "#e6e9ee", EMPTY = "#f7f8fa", GREY = "#b4bcc8";
const COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7b5cb8", "#8c6d46", "#444444", "#a6b800", "#b3003c", "#00b8b8"];
const WARM = [[252, 232, 170], [253, 174, 97], [215, 60, 50], [100, 10, 50]];
const COOL = [[222, 236, 248], [120, 180, 220], [35, 110, 180], [10, 40, 100]];
// A cell or column is at least this many pixels wide. Beyond that, neighbours are drawn as one.
const MIN_CELL = 3;

const colorOf = index => COLORS[index % COLORS.length];
const highest = (values, start = 0) => values.reduce((a, b) => Math.max(a, b), start);
const lowest = values => values.reduce((a, b) => Math.min(a, b), Infinity);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function scaled(value, base, names) {
  let step = 0;
  for (; value >= base - 0.5 && step < names.length - 1; step++) value /= base;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${names[step]}`;
}

const FORMATS = {
  seconds: v => v ? scaled(v * 1e9, 1000, ["ns", "µs", "ms", "s"]) : "0",
  bytes: v => scaled(v, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
  rate: v => v ? scaled(v, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]) : "0",
  share: v => `${Number((100 * v).toPrecision(2))}%`,
};

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function withKey(parent, text, color, shape = "") {
  if (color) element(parent, "i", `key ${shape}`).style.color = color;
  element(parent, "bdi", "", text);
  return parent;
}

// showTip takes lines of [text, color, shape], or nothing to hide the tip.
function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren();
  for (const line of lines) withKey(element(tip, "div"), ...line);
  const flip = event.clientX + tip.offsetWidth + 24 > innerWidth;
  tip.style.left = `${Math.max(flip ? event.clientX - tip.offsetWidth - 14 : event.clientX + 14, 0)}px`;
  tip.style.top = `${clamp(event.clientY + 14, 0, innerHeight - tip.offsetHeight)}px`;
}

// A Surface is a figure's canvas and legend, for one drawing.
class Surface {
  constructor(figure) {
    figure.replaceChildren(figure.firstChild);
    this.width = figure.clientWidth;
    this.canvas = element(figure, "canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", figure.firstChild.textContent);
    this.legend = element(figure, "div", "legend");
    this.pen = this.canvas.getContext("2d");
    this.setHeight(1);
  }

  setHeight(height) {
    const ratio = devicePixelRatio;
    Object.assign(this.canvas, { width: this.width * ratio, height: height * ratio });
    Object.assign(this.canvas.style, { width: `${this.width}px`, height: `${height}px` });
    this.pen.scale(ratio, ratio);
    Object.assign(this.pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  }

  widthOf(text) { return this.pen.measureText(text).width; }

  text(text, x, y, align = "center", turn = 0) {
    this.pen.save();
    this.pen.translate(x, y);
    this.pen.rotate(turn);
    Object.assign(this.pen, { fillStyle: FAINT, textAlign: align }).fillText(text, 0, 0);
    this.pen.restore();
  }

  // box rounds its edges, so that neighbours meet without a seam.
  box(color, x, y, width, height) {
    const left = Math.round(x), top = Math.round(y);
    this.pen.fillStyle = color;
    this.pen.fillRect(left, top, Math.round(x + width) - left, Math.round(y + height) - top);
  }

  valueAxis(ticks, y, left, right, format) {
    for (const tick of ticks) {
      this.box(GRID, left, y(tick), right - left, 1);
      this.text(format(tick), left - 6, y(tick), "right");
    }
  }

  onHover(linesAt) {
    this.canvas.onmousemove = event => showTip(event, linesAt(event.offsetX, event.offsetY));
    this.canvas.onmouseleave = event => showTip(event);
  }

  // offerZoom makes a click call zoomIn, as long as some of the ranges has more than a few things.
  offerZoom(ranges, note, zoomIn, redraw) {
    if (ranges.some(r => r.canZoom())) {
      this.canvas.style.cursor = "zoom-in";
      this.canvas.onclick = event => { zoomIn(event.offsetX, event.offsetY); showTip(event); redraw(); };
      element(this.legend, "span", "", `${ranges.some(r => r.block > 1) ? note : ""} Click to zoom in.`);
    }
    if (ranges.some(r => r.count < r.all)) {
      element(this.legend, "button", "reset", "Show all").onclick = () => { ranges.forEach(r => r.reset()); redraw(); };
    }
  }
}

// A Range is the part of an axis that is in view. Its things are drawn in blocks of a power of two.
class Range {
  constructor(axis) {
    this.axis = axis;
    this.all = axis.labels.length;
    this.reset();
  }

  reset() { this.first = 0; this.count = this.all; }

  canZoom() { return this.count > 32; }

  fit(start, pixels) {
    this.block = 2 ** Math.max(Math.ceil(Math.log2(this.count * MIN_CELL / Math.max(pixels, MIN_CELL))), 0);
    this.blocks = Math.ceil(this.count / this.block);
    Object.assign(this, { start, pixels, size: pixels / this.blocks });
  }

  blockOf(thing) { return thing < this.first || thing >= this.first + this.count ? -1 : Math.floor((thing - this.first) / this.block); }

  blockAt(pixel) { return pixel < this.start || pixel >= this.start + this.pixels ? -1 : Math.floor((pixel - this.start) / this.size); }

  edge(block) { return this.start + block * this.size; }

  zoomAt(pixel) {
    if (!this.canZoom()) return;
    const middle = this.first + clamp((pixel - this.start) / this.pixels, 0, 1) * this.count;
    this.count = Math.max(Math.ceil(this.count / 8), 32);
    this.first = clamp(Math.round(middle - this.count / 2), 0, this.all - this.count);
  }

  label(thing) {
    const name = this.axis.labels[thing];
    return name.length > 18 ? `${name.slice(0, 17)}…` : name;
  }

  labelWidth(surface) { return highest(this.axis.labels.map((_, thing) => surface.widthOf(this.label(thing)))); }

  // ticks returns [label, pixel] for things that are at least so many pixels apart.
  ticks(apart) {
    const each = this.size / this.block, step = 2 ** Math.max(Math.ceil(Math.log2(apart / each)), 0), ticks = [];
    for (let thing = Math.ceil(this.first / step) * step; thing < this.first + this.count; thing += step) {
      ticks.push([this.label(thing), this.start + (thing - this.first + 0.5) * each]);
    }
    return ticks;
  }

  describe(thing) {
    const { title, noun, labels, details } = this.axis;
    return `${title || noun} ${labels[thing]}${details ? ` on ${details[thing]}` : ""}`;
  }
}

// linearTicks returns round values from 0 to at least most.
function linearTicks(most) {
  most ||= 1;
  const power = 10 ** Math.floor(Math.log10(most / 5)), step = power * [1, 2, 5, 10].find(m => m * power * 5 >= most * 0.999);
  return Array.from({ length: Math.ceil(most / step - 0.001) + 1 }, (_, i) => i * step);
}

// logTicks returns round values from at most least to at least most.
function logTicks(least, most) {
  const ticks = [], factors = most / least > 100 ? [1] : [1, 2, 5];
  for (let power = Math.floor(Math.log10(least)) - 1; power <= Math.ceil(Math.log10(most)) + 1; power++) {
    ticks.push(...factors.map(m => m * 10 ** power));
  }
  return ticks.slice(ticks.findLastIndex(t => t < least), ticks.findIndex(t => t > most) + 1);
}

function curves(figure, chart) {
  const hidden = new Set(), format = FORMATS[chart.unit];
  const sizes = [...new Set(chart.curves.flatMap(c => c.sizes))].sort((a, b) => a - b);
  const octave = size => size ? Math.log2(size) : Math.log2(sizes[1] ?? 2) - 1; // 0 has no logarithm
  return function draw() {
    const s = new Surface(figure), left = 66, right = s.width - 26, top = 12, bottom = 252;
    s.setHeight(bottom + 24);
    const shown = chart.curves.filter(c => !hidden.has(c)), values = shown.flatMap(c => c.values);
    const log = chart.unit === "seconds" && values.length > 0, place = log ? Math.log : v => v;
    const ticks = log ? logTicks(lowest(values), highest(values)) : linearTicks(highest(values));
    const y = v => bottom - (bottom - top) * (place(v) - place(ticks[0])) / (place(ticks.at(-1)) - place(ticks[0]));
    const first = octave(sizes[0]), span = octave(sizes.at(-1)) - first;
    const x = size => left + (right - left) * (span ? (octave(size) - first) / span : 0.5);
    s.valueAxis(ticks, y, left, right, format);
    let free = -Infinity;
    for (const size of sizes) {
      if (x(size) < free) continue;
      s.box(GRID, x(size), top, 1, bottom - top);
      s.text(FORMATS.bytes(size), x(size), bottom + 12);
      free = x(size) + 58;
    }
    for (const c of shown.toReversed()) {
      Object.assign(s.pen, { strokeStyle: colorOf(c.color), fillStyle: colorOf(c.color), lineWidth: c.dashed ? 1.3 : 2, lineJoin: "round" });
      s.pen.setLineDash(c.dashed ? [5, 4] : []);
      s.pen.beginPath();
      c.sizes.forEach((size, i) => s.pen.lineTo(x(size), y(c.values[i])));
      s.pen.stroke();
      if (c.dashed && c.sizes.length > 1) continue;
      c.sizes.forEach((size, i) => {
        s.pen.beginPath();
        s.pen.arc(x(size), y(c.values[i]), c.sizes.length > 1 ? 2.5 : 5, 0, 2 * Math.PI);
        c.dashed ? s.pen.stroke() : s.pen.fill();
      });
    }
    for (const c of chart.curves) {
      const button = withKey(element(s.legend, "button"), c.name, colorOf(c.color), c.dashed ? "dashed" : "");
      button.setAttribute("aria-pressed", !hidden.has(c));
      button.onclick = () => { hidden.delete(c) || hidden.add(c); draw(); };
    }
    s.onHover(pixel => {
      const size = sizes.reduce((a, b) => Math.abs(x(a) - pixel) <= Math.abs(x(b) - pixel) ? a : b);
      return [[FORMATS.bytes(size)], ...shown.filter(c => c.sizes.includes(size)).map(c => {
        const i = c.sizes.indexOf(size);
        return [`${c.name}: ${format(c.values[i])}${c.notes[i] ? ` (${c.notes[i]})` : ""}`, colorOf(c.color), c.dashed ? "dashed" : ""];
      })];
    });
  };
}

function columns(figure, chart) {
  const { axis, layers } = chart.columns, range = new Range(axis), format = FORMATS[chart.unit];
  const color = layer => layer ? colorOf(layer - 1) : GREY;
  const ticks = linearTicks(highest(axis.labels.map((_, thing) => layers.reduce((sum, l) => sum + l.values[thing], 0))));
  return function draw() {
    const s = new Surface(figure), left = 56, top = 12, bottom = 212, y = v => bottom - (bottom - top) * v / ticks.at(-1);
    s.setHeight(bottom + 36);
    range.fit(left, Math.min(s.width - left - 12, range.count * 120));
    s.valueAxis(ticks, y, left, left + range.pixels, format);
    const chosen = [];
    for (let thing = range.first; thing < range.first + range.count; thing++) {
      const block = range.blockOf(thing);
      if (!(layers[0].values[chosen[block]] >= layers[0].values[thing])) chosen[block] = thing;
    }
    const gap = range.size >= 8 ? range.size * 0.15 : 0;
    chosen.forEach((thing, block) => layers.reduce((sum, l, i) => {
      const above = sum + l.values[thing];
      s.box(color(i), range.edge(block) + gap / 2, y(above), range.size - gap, y(sum) - y(above));
      return above;
    }, 0));
    for (const [label, x] of range.ticks(range.labelWidth(s) + 16)) s.text(label, x, bottom + 11);
    s.text(axis.title, left + range.pixels / 2, bottom + 26);
    layers.forEach((l, i) => withKey(element(s.legend, "button"), l.name, color(i), "block"));
    s.offerZoom([range], `Of each ${range.block} ${axis.noun}s, the one with the most time ${layers[0].name} is shown.`, x => range.zoomAt(x), draw);
    s.onHover(x => {
      const thing = chosen[range.blockAt(x)];
      if (thing === undefined) return;
      return [[range.describe(thing)], ...layers.map((l, i) => [`${l.name}: ${format(l.values[thing])}`, color(i), "block"]).reverse()];
    });
  };
}

// colorScale keeps ordinary values pale, so that a healthy map is. Darker is worse, or else more.
function colorScale(chart) {
  const { values, worse } = chart.map, sorted = Float64Array.from(values).sort();
  const median = sorted[sorted.length >> 1], least = sorted.find(v => v > 0);
  let low = 0, high = sorted.at(-1) || 1, place = v => v;
  if (worse === "high") [low, high] = [sorted[0], Math.max(sorted.at(-1), 5 * median, chart.unit === "share" ? 0.02 : 1e-9)];
  if (worse === "low") high = sorted[Math.floor(sorted.length * 0.75)] || high;
  if (worse === "neither" && high > 100 * least) [low, place] = [least, Math.log];
  const ramp = worse === "neither" ? COOL : WARM;
  const shade = part => {
    const at = (worse === "low" ? 1 - part : part) * (ramp.length - 1), i = Math.min(Math.floor(at), ramp.length - 2);
    return `rgb(${ramp[i].map((c, k) => Math.round(c + (ramp[i + 1][k] - c) * (at - i)))})`;
  };
  return {
    shade,
    color: v => shade(clamp((place(Math.max(v, low)) - place(low)) / (place(high) - place(low)), 0, 1)),
    marks: [low, place === Math.log ? Math.sqrt(low * high) : (low + high) / 2, high],
    more: high < sorted.at(-1) ? "≥ " : "",
  };
}

function heatMap(figure, chart) {
  const { gaps, values, worse } = chart.map, rows = new Range(chart.map.rows), cols = new Range(chart.map.columns);
  const format = FORMATS[chart.unit], scale = colorScale(chart), square = !figure.classList.contains("wide");
  let last = -1;
  const cells = Float64Array.from(gaps, gap => last += gap);
  const rowOf = cell => Math.floor(cells[cell] / cols.all), colOf = cell => cells[cell] % cols.all;
  const beats = worse === "low" ? (a, b) => values[a] < values[b] : (a, b) => values[a] > values[b];
  return function draw() {
    const s = new Surface(figure), left = rows.labelWidth(s) + 28, top = 8, labels = cols.labelWidth(s);
    cols.fit(left, Math.min(s.width - left - 14, square ? clamp(cols.count * 64, 192, 400) : cols.count * 120));
    rows.fit(top, square ? cols.pixels : rows.count * 20);
    const turned = !cols.axis.details && labels + 6 > cols.size, bottom = top + rows.pixels, below = bottom + (turned ? labels + 10 : 20);
    s.setHeight(below + 52);
    const chosen = new Int32Array(rows.blocks * cols.blocks).fill(-1);
    for (let cell = 0; cell < cells.length; cell++) {
      const row = rows.blockOf(rowOf(cell)), col = cols.blockOf(colOf(cell)), at = row * cols.blocks + col;
      if (row >= 0 && col >= 0 && (chosen[at] < 0 || beats(cell, chosen[at]))) chosen[at] = cell;
    }
    const gapX = cols.size >= 10 ? 1 : 0, gapY = rows.size >= 10 ? 1 : 0;
    chosen.forEach((cell, at) => s.box(cell < 0 ? EMPTY : scale.color(values[cell]),
      cols.edge(at % cols.blocks), rows.edge(Math.floor(at / cols.blocks)), cols.size - gapX, rows.size - gapY));
    for (const [label, y] of rows.ticks(rows.count > 32 ? 22 : 11)) s.text(label, left - 5, y, "right");
    for (const [label, x] of cols.ticks(turned ? (cols.count > 32 ? 22 : 11) : labels + 6)) {
      turned ? s.text(label, x, bottom + 5, "right", -Math.PI / 2) : s.text(label, x, bottom + 10);
    }
    s.text(rows.axis.title, 7, top + rows.pixels / 2, "center", -Math.PI / 2);
    s.text(cols.axis.title, left + cols.pixels / 2, below + 6);
    const bar = Math.min(Math.max(cols.pixels, 192), 260);
    for (let i = 0; i < bar; i++) s.box(scale.shade(i / bar), left + i, below + 20, 1, 9);
    scale.marks.forEach((v, i) => s.text((i === 2 ? scale.more : "") + format(v), left + bar * i / 2, below + 40, ["left", "center", "right"][i]));
    const pooled = rows.block * cols.block, extreme = worse === "low" ? "lowest" : "highest";
    s.offerZoom([rows, cols], `A cell shows the ${extreme} of ${pooled}.`, (x, y) => { cols.zoomAt(x); rows.zoomAt(y); }, draw);
    s.onHover((x, y) => {
      const row = rows.blockAt(y), col = cols.blockAt(x), cell = chosen[row * cols.blocks + col];
      if (row < 0 || col < 0 || !(cell >= 0)) return;
      return [[format(values[cell]) + (pooled > 1 ? `, the ${extreme} of this cell` : "")], [rows.describe(rowOf(cell))], [cols.describe(colOf(cell))]];
    });
  };
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], numeric = heading.classList.contains("n");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  const collator = new Intl.Collator(undefined, { numeric: true }), cell = row => row.cells[heading.cellIndex];
  const order = (a, b) => numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
  body.append(...[...body.rows].sort((a, b) => order(cell(a), cell(b)) * (descending ? -1 : 1)));
}

async function main() {
  for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
  const packed = Uint8Array.from(atob(document.getElementById("charts").value), c => c.charCodeAt(0));
  const charts = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const drawings = [...document.querySelectorAll("figure")].map((figure, i) => {
    return (charts[i].curves ? curves : charts[i].map ? heatMap : columns)(figure, charts[i]);
  });
  const content = document.querySelector("main");
  let width = 0;
  const drawAll = () => {
    if (width === content.clientWidth) return;
    width = content.clientWidth;
    drawings.forEach(draw => draw());
  };
  drawAll();
  drawAll(); // the charts may have brought a scroll bar
  addEventListener("resize", drawAll);
  document.body.dataset.drawn = drawings.length;
}

main().catch(error => {
  const content = document.querySelector("main");
  content.prepend(element(content, "p", "finding", `This browser cannot draw the charts: ${error}`));
  throw error;
});
