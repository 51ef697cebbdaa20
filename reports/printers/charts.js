'use strict';

// A cell is null, a text, or [text, value]. html.cpp writes them.
const textOf = (cell) => (cell === null ? '-' : Array.isArray(cell) ? cell[0] : cell);
const valueOf = (cell) => (Array.isArray(cell) ? cell[1] : cell);

/** A table's rows as objects, with null for a column that it lacks. */
function recordsOf(table) {
  const record = (row) => Object.fromEntries(table.columns.map((column, i) => [column.name, row[i]]));
  return table.rows.map((row) => new Proxy(record(row), {get: (cells, name) => cells[name] ?? null}));
}

/** Children that are strings become text nodes, so names from a trace stay text. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const colour = (index) => `var(--c${index})`;

/** `entries` are pairs of a name and a colour's number. */
function legend(entries) {
  const entry = ([name, i]) => html('span', {}, html('i', {style: `background:${colour(i)}`}), name);
  return html('div', {class: 'legend'}, entries.map(entry));
}

/** One bar for each step or rank. The table has its name, its wall time, and then the nine parts of that. */
function wallTimeChart(table, width) {
  const parts = [
    'Compute', 'Exposed communication', 'Exposed copies', 'Idle: launch-bound', 'Idle: syncs',
    'Idle: data loading', 'Idle: other host work', 'Idle: other', 'Unknown: records are lost'
  ];
  const [left, right] = [100, 160];
  const pitch = Math.max(Math.min(26, 420 / table.rows.length), 1);
  const labelEvery = Math.ceil(15 / pitch);
  const longest = Math.max(...table.rows.map((row) => valueOf(row[1]) ?? 0), 1);
  const used = new Set();
  const bars = recordsOf(table).map((record, i) => {
    const [id, wall, ...times] = table.rows[i];
    const name = id === null ? textOf(record.phase ?? `no ${table.columns[0].name}`) :
                               `${table.columns[0].name} ${textOf(id)}`;
    const y = 8 + i * pitch;
    let x = left;
    const pieces = parts.map((part, p) => {
      const length = ((valueOf(times[p]) ?? 0) / longest) * (width - left - right);
      if (length < 0.1) return null;
      used.add(p);
      x += length;
      const box = {x: x - length, y, width: length, height: pitch > 5 ? pitch * 0.8 : pitch, fill: colour(p)};
      return svg('rect', box, svg('title', {}, `${name}: ${part}, ${textOf(times[p])}`));
    });
    const flags = {warm_up: 'warm-up', slow: 'slow', straggler: 'straggler'};
    const flag = Object.entries(flags).find(([column]) => record[column] === 'yes')?.[1] ?? '';
    const label = (attributes, text) => svg('text', {y: y + pitch * 0.4 + 4, ...attributes}, text);
    const isLabelled = i % labelEvery === 0;
    const after = labelEvery === 1 ? `${textOf(wall)} ${flag}` : flag && `◂ ${name}, ${flag}`;
    return svg(
        'g', {}, pieces, isLabelled ? label({x: left - 8, 'text-anchor': 'end'}, name) : null,
        after ? label({x: x + 6}, after) : null);
  });
  const frame = {
    viewBox: `0 0 ${width} ${table.rows.length * pitch + 16}`,
    role: 'img',
    'aria-label': 'Where the wall time goes. The table below has the figures.'
  };
  return [legend([...used].sort().map((p) => [parts[p], p])), svg('svg', frame, bars)];
}

/**
 * The first row is the step before, the last is the step after, and those between lead from one to the
 * other.
 */
function waterfallChart(table, width) {
  const rows = recordsOf(table);
  let level = 0;
  const spans = rows.map((row, i) => {
    const isWhole = i === 0 || i === rows.length - 1;
    const from = isWhole ? 0 : level;
    level = from + valueOf(row.change_ns);
    return {row, isWhole, from, to: level};
  });
  const [left, right, pitch] = [Math.min(380, width * 0.4), 90, 24];
  const [least, most] = [Math.min(0, ...spans.map((s) => s.to)), Math.max(1, ...spans.map((s) => s.to))];
  const x = (time) => left + ((time - least) / (most - least)) * (width - left - right);
  const bars = spans.map(({row, isWhole, from, to}, i) => {
    const [y, start, end] = [4 + i * pitch, x(Math.min(from, to)), x(Math.max(from, to))];
    const fill = isWhole ? colour(0) : to > from ? 'var(--bad)' : 'var(--good)';
    const [name, room] = [textOf(row.name), Math.floor(left / 6.6)];
    const figure = textOf(isWhole ? row.time_ns : row.change_ns);
    return svg(
        'g', {class: 'part'}, svg('title', {}, `${name}: ${figure}`),
        svg('text', {x: left - 8, y: y + 13, 'text-anchor': 'end'},
            name.length > room ? `${name.slice(0, room - 1)}…` : name),
        svg('rect', {x: start, y, width: Math.max(end - start, 1), height: 18, fill}),
        i + 1 < rows.length ? svg('line', {class: 'roof', x1: x(to), x2: x(to), y1: y, y2: y + pitch + 18}) :
                              null,
        svg('text', {x: end + 6, y: y + 13}, figure));
  });
  const frame = {
    viewBox: `0 0 ${width} ${rows.length * pitch + 8}`,
    role: 'group',
    'aria-label': 'Parts of the change'
  };
  return [svg('svg', frame, bars)];
}

/** Maps values to pixels, from the power of ten below them to the one above. */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(Math.ceil(Math.log10(Math.max(...values) * 1.1)), low + 1);
  const scale = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  scale.ticks = Array.from({length: high - low + 1}, (_, i) => Number(`1e${low + i}`));
  return scale;
}

/** Arrow keys move among the points, so that the chart is one stop for the Tab key. */
function rove(points) {
  points.forEach((point, i) => {
    point.setAttribute('tabindex', i === 0 ? 0 : -1);
    point.addEventListener('keydown', (event) => {
      const next = points[i + {ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1}[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
    });
  });
}

function rooflineChart(table, roofTable, width) {
  // Ops come from the longest down. The slightest, and those on a few numbers, would only stretch the axes.
  const rated = recordsOf(table).filter((op) => valueOf(op.tflops) > 0 && valueOf(op.bytes) > 0);
  const notable = rated.filter((op) => valueOf(op.share) >= Math.min(0.001, valueOf(rated[0].share) / 10));
  const fastest = Math.max(...notable.map((op) => valueOf(op.tflops)));
  const ops = notable.filter((op) => valueOf(op.tflops) >= fastest / 1e4 || valueOf(op.share) >= 0.05);
  if (ops.length === 0) return [html('p', {class: 'faint'}, 'No op has both FLOPs and bytes.')];
  const allRoofs = recordsOf(roofTable);
  const roofOf = (roof) => {
    const name = `${roof.unit} ${textOf(roof.tflops)}`;
    return {name, peak: valueOf(roof.tflops), slope: valueOf(roof.gbytes_per_s) / 1000};
  };
  const roofs = allRoofs.filter((roof) => roof.device === allRoofs[0].device).map(roofOf);
  const intensity = (op) => valueOf(op.flops) / valueOf(op.bytes);
  const [height, left, right, top, bottom] = [380, 64, width - 90, 10, 336];
  const x = logScale([...ops.map(intensity), ...roofs.map((roof) => roof.peak / roof.slope)], left, right);
  const y =
      logScale([...ops.map((op) => valueOf(op.tflops)), ...roofs.map((roof) => roof.peak)], bottom, top);

  const gridLine = (x1, y1, x2, y2) => svg('line', {class: 'grid', x1, y1, x2, y2});
  const axes = [
    ...x.ticks.map((tick) => gridLine(x(tick), top, x(tick), bottom)),
    ...y.ticks.map((tick) => gridLine(left, y(tick), right, y(tick))),
    ...x.ticks.map((tick) => svg('text', {x: x(tick), y: bottom + 16, 'text-anchor': 'middle'}, `${tick}`)),
    ...y.ticks.map((tick) => svg('text', {x: left - 6, y: y(tick) + 4, 'text-anchor': 'end'}, `${tick}`)),
    svg('text', {x: (left + right) / 2, y: height - 6, 'text-anchor': 'middle'}, 'FLOPs per byte'),
    svg('text', {transform: `translate(12 ${bottom / 2}) rotate(-90)`, 'text-anchor': 'middle'}, 'TFLOP/s'),
  ];
  let labelAbove = Infinity;
  const lines = roofs.flatMap(({name, peak, slope}) => {
    const start = Math.max(x.ticks[0], y.ticks[0] / slope);
    const points = `${x(start)},${y(start * slope)} ${x(peak / slope)},${y(peak)} ${right},${y(peak)}`;
    labelAbove = Math.min(y(peak) + 4, labelAbove - 13);
    return [svg('polyline', {class: 'roof', points}), svg('text', {x: right + 6, y: labelAbove}, name)];
  });

  const families = [...new Set(ops.map((op) => textOf(op.family)))];
  const colourOf = (family) => Math.min(families.indexOf(family), 7);
  const hint = 'Each circle is an op; its area is its time. Point at one, or use the arrow keys.';
  const readout = html('p', {class: 'readout faint', 'aria-live': 'polite'}, hint);
  const points = ops.map((op) => {
    const figures = [`${textOf(op.duration_ns)} (${textOf(op.share)})`, `${textOf(op.tflops)} TFLOP/s`];
    if (op.efficiency) figures.push(`${textOf(op.efficiency)} of its roof`);
    const text = `${textOf(op.op_or_kernel)} ${textOf(op.params)}: ${figures.join(', ')}`;
    const point = svg('circle', {
      cx: x(intensity(op)),
      cy: y(valueOf(op.tflops)),
      r: 3 + 24 * Math.sqrt(valueOf(op.share)),
      fill: colour(colourOf(textOf(op.family))),
      role: 'img',
      'aria-label': text
    });
    for (const event of ['focus', 'mouseenter'])
      point.addEventListener(event, () => readout.replaceChildren(text));
    return point;
  });
  rove(points);
  const [first] = allRoofs;
  const caption = first ? `Roofs of the ${first.device}, at ${textOf(first.gbytes_per_s)} GB/s.` :
                          'The device\'s peaks are unknown, so there are no roofs.';
  return [
    legend(families.map((family) => [family, colourOf(family)])),
    svg('svg', {viewBox: `0 0 ${width} ${height}`, role: 'group', 'aria-label': 'Roofline'}, axes, lines,
        points),
    readout,
    html(
        'p', {class: 'faint'},
        ops.length < rated.length ? `${caption} The slightest ops are left out.` : caption)
  ];
}
