/** Ticks at round decimal sizes, from 0 to just above `most` bytes. */
function byteTicks(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 10) / 2));
  const step = power * [0.5, 1, 2, 5].find((factor) => most / (power * factor) <= 6);
  const prefix = Math.min(Math.floor(Math.log10(Math.max(most, 1)) / 3), 4);
  const label = (bytes) =>
      `${Number((bytes / 1000 ** prefix).toPrecision(4))} ${['', 'k', 'M', 'G', 'T'][prefix]}B`;
  return Array.from({length: Math.floor(most / step) + 2}, (_, i) => [i * step, label(i * step)]);
}

/**
 * The table has a time, a step, what is reserved, what is allocated, and then the kinds that make that up.
 */
function memoryChart(table, width) {
  const points = recordsOf(table);
  if (points.length === 0) return [];
  const kinds = table.columns.slice(4).map((column, i) => ({...column, colour: [7, 0, 1, 2, 6, 3, 4][i]}));
  const used = kinds.filter(({name}) => points.some((point) => valueOf(point[name]) > 0));
  const times = points.map((point, i) => valueOf(point.time) ?? i);
  const ticks =
      byteTicks(Math.max(...points.map((p) => Math.max(valueOf(p.allocated), valueOf(p.reserved) ?? 0))));
  const [height, left, right, top, bottom] = [300, 64, width - 10, 10, 276];
  const span = times.at(-1) - times[0] || 1;
  const xs = times.map((time) => left + ((time - times[0]) / span) * (right - left - 4));
  const y = (bytes) => bottom - (bytes / ticks.at(-1)[0]) * (bottom - top);
  // A level holds until the next point.
  const stairs = (levels) =>
      levels.flatMap((bytes, i) => [`${xs[i]},${y(bytes)}`, `${xs[i + 1] ?? right},${y(bytes)}`]);

  let below = points.map(() => 0);
  const areas = used.map((kind) => {
    const above = points.map((point, i) => below[i] + valueOf(point[kind.name]));
    const outline = [...stairs(above), ...stairs(below).reverse()];
    below = above;
    return svg('polygon', {points: outline.join(' '), fill: colour(kind.colour)});
  });
  const hasReserved = points.every((point) => point.reserved !== null);
  const reserved = hasReserved ?
      svg('polyline', {class: 'roof', points: stairs(points.map((p) => valueOf(p.reserved))).join(' ')}) :
      null;

  const axes = ticks.flatMap(
      ([bytes, label]) =>
          [svg('line', {class: 'grid', x1: left, x2: right, y1: y(bytes), y2: y(bytes)}),
           svg('text', {x: left - 6, y: y(bytes) + 4, 'text-anchor': 'end'}, label)]);
  const hasSteps = points.some((point) => point.step !== null);
  let free = left;
  points.forEach((point, i) => {
    const name = hasSteps ? point.step : point.time;
    if (name === null || xs[i] < free || xs[i] > right - 50) return;
    if (hasSteps && i > 0 && textOf(points[i - 1].step) === textOf(name)) return;
    free = xs[i] + (hasSteps ? 70 : 140);
    axes.push(
        svg('line', {class: 'grid', x1: xs[i], x2: xs[i], y1: top, y2: bottom + 6}),
        svg('text', {x: xs[i] + 3, y: bottom + 16}, `${hasSteps ? 'step ' : ''}${textOf(name)}`));
  });

  const cursor = svg('line', {class: 'roof', 'stroke-dasharray': '3 3', y1: top, y2: bottom});
  const readout = html('p', {class: 'readout faint', 'aria-live': 'polite'});
  let shown = 0;
  const show = (index) => {
    shown = Math.min(Math.max(index, 0), points.length - 1);
    const point = points[shown];
    const parts = used.filter(({name}) => valueOf(point[name]) > 0)
                      .map((k) => `${k.title.toLowerCase()} ${textOf(point[k.name])}`);
    const when = point.time === null ? '' : `At ${textOf(point.time)}: `;
    const beside = hasReserved ? `, and ${textOf(point.reserved)} reserved (the line)` : '';
    readout.replaceChildren(`${when}${textOf(point.allocated)} allocated (${parts.join(', ')})${beside}.`);
    for (const end of ['x1', 'x2']) cursor.setAttribute(end, xs[shown]);
  };
  show(below.lastIndexOf(Math.max(...below)));

  const frame = {
    viewBox: `0 0 ${width} ${height}`,
    role: 'img',
    tabindex: 0,
    'aria-label': 'Memory over time. Use the arrow keys.'
  };
  const chart = svg('svg', frame, axes, areas, reserved, cursor);
  chart.addEventListener('pointermove', (event) => {
    const box = chart.getBoundingClientRect();
    show(xs.findLastIndex((x) => x <= ((event.clientX - box.left) / box.width) * width));
  });
  chart.addEventListener(
      'keydown', (event) => show(shown + ({ArrowRight: 1, ArrowLeft: -1}[event.key] ?? 0)));
  return [legend(used.map((kind) => [kind.title, kind.colour])), chart, readout];
}
