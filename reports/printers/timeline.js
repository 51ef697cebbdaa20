
/** Three digits and a unit, as kprof prints times. */
function humanTime(ns) {
  const [size, unit] =
      [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']].find(([size]) => ns >= size * 0.9995) ?? [1, 'ns'];
  return `${size === 1 ? Math.round(ns) : (ns / size).toPrecision(3)} ${unit}`;
}

/** The legend's words and the colour's number for each kind of box. */
const boxKinds = {
  op: ['Op on the host', 7],
  host: ['Host work', 3],
  data: ['Data loading', 5],
  wait: ['Host waits', 8],
  kernel: ['Kernel', 0],
  graph: ['Graph', 0],
  collective: ['Collective', 1],
  memcpy: ['Copy', 2],
  memset: ['Memset', 6],
};

/** One step's threads and streams, on a canvas that zooms and pans. timeline_json.cpp writes the step. */
class Timeline {
  static layout = {left: 128, top: 22, pitch: 28, height: 19};

  constructor({length, kinds, names, rows}) {
    const boxOf = ([start, duration, kind, name, kernel, efficiency, findings, count, isOfStep]) => ({
      start,
      duration,
      kind: kinds[kind],
      name: names[name],
      kernel: names[kernel],
      efficiency: efficiency / 1000,
      findings,
      count,
      isOfStep
    });
    this.rows = rows.map((row) => ({...row, boxes: row.boxes.map(boxOf)}));
    Object.assign(this, {length, from: 0, to: length, finding: null, chosen: null, buttons: []});

    this.canvas = html('canvas', {
      tabindex: 0,
      role: 'img',
      'aria-label': 'Timeline. Plus and minus zoom, and the arrow keys go from box to box.'
    });
    this.tip = html('div', {class: 'tip', role: 'status', hidden: ''});
    this.status = html('span', {class: 'faint'});
    const button = (text, action) => {
      const element = html('button', {}, text);
      element.addEventListener('click', action);
      return element;
    };
    const key =
        legend(Object.keys(boxKinds).filter((kind) => kinds.includes(kind)).map((kind) => boxKinds[kind]));
    key.append(html('span', {}, html('i', {style: 'height:3px;background:var(--bad)'}), 'Critical path'));
    this.frame = html('div', {class: 'timeline'}, this.canvas, this.tip);
    this.elements = [
      html(
          'div', {class: 'tools'}, button('Zoom in', () => this.zoom(0.5)),
          button('Zoom out', () => this.zoom(2)), button('Whole step', () => this.show(0, length)),
          this.status),
      key, this.frame,
      html(
          'p', {class: 'faint'},
          'Drag to move, and double-click or scroll with Ctrl to zoom. Other steps\' work is pale.')
    ];
    this.listen();
  }

  /** A button that lights up what a finding acts on. */
  buttonFor(index, title) {
    const button = html('button', {class: 'light', 'aria-pressed': false}, 'Show in timeline');
    button.addEventListener('click', () => {
      this.finding = this.finding?.index === index ? null : {index, title};
      for (const each of this.buttons)
        each.setAttribute('aria-pressed', each === button && this.finding !== null);
      this.draw();
      if (this.finding) this.frame.scrollIntoView({block: 'nearest'});
    });
    this.buttons.push(button);
    return button;
  }

  listen() {
    const {canvas} = this;
    new ResizeObserver(() => this.draw()).observe(this.frame);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
    canvas.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(Math.min(event.deltaY / 200, 1), -1)), this.timeAt(event.offsetX));
    }, {passive: false});
    canvas.addEventListener(
        'dblclick', (event) => this.zoom(event.shiftKey ? 3 : 1 / 3, this.timeAt(event.offsetX)));
    let grabbed = null;
    canvas.addEventListener('pointerdown', (event) => {
      grabbed = this.timeAt(event.offsetX);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('lostpointercapture', () => grabbed = null);
    canvas.addEventListener('pointermove', (event) => {
      if (grabbed === null) return this.choose(this.boxAt(event.offsetX, event.offsetY));
      const shift = grabbed - this.timeAt(event.offsetX);
      this.show(this.from + shift, this.to + shift);
    });
    for (const event of ['pointerleave', 'blur']) canvas.addEventListener(event, () => this.choose(null));
    canvas.addEventListener('keydown', (event) => this.press(event.key) && event.preventDefault());
  }

  press(key) {
    const factor = {'+': 0.5, '=': 0.5, '-': 2}[key];
    const move = {ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0]}[key];
    if (factor) this.zoom(factor, this.chosen?.box.start);
    if (!move) return Boolean(factor);
    const row = Math.max(Math.min((this.chosen?.row ?? -move[0]) + move[0], this.rows.length - 1), 0);
    const {boxes} = this.rows[row];
    const time = this.chosen?.box.start ?? this.from;
    const place = boxes.findIndex((box) => box.start + box.duration > time) + (this.chosen ? move[1] : 0);
    const box = boxes[place] ?? (move[0] === 0 ? this.chosen?.box : boxes.at(-1));
    if (!box) return true;
    const span = this.to - this.from;
    if (box.start > this.to || box.start + box.duration < this.from)
      this.show(box.start - span / 2, box.start + span / 2);
    this.choose({row, box});
    return true;
  }

  get scale() {
    return (this.frame.clientWidth - Timeline.layout.left) / (this.to - this.from);
  }
  xOf(time) {
    return Timeline.layout.left + (time - this.from) * this.scale;
  }
  timeAt(x) {
    return this.from + (x - Timeline.layout.left) / this.scale;
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    if ((this.to - this.from) * factor < 100 && factor < 1) return;
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  show(from, to) {
    const span = Math.min(to - from, this.length);
    this.from = Math.max(Math.min(from, this.length - span), 0);
    this.to = this.from + span;
    this.choose(null);
  }

  /** The box under a point, or else one within two pixels. */
  boxAt(x, y) {
    const {left, top, pitch} = Timeline.layout;
    const row = Math.floor((y - top) / pitch);
    const time = this.timeAt(x);
    const within = (margin) => (box) =>
        box.start - margin <= time && time <= box.start + box.duration + margin;
    const boxes = x < left ? [] : this.rows[row]?.boxes ?? [];
    const box = boxes.find(within(0)) ?? boxes.find(within(2 / this.scale));
    return box ? {row, box} : null;
  }

  choose(chosen) {
    if (chosen && chosen.box === this.chosen?.box) return;
    this.chosen = chosen;
    this.tip.hidden = !chosen;
    this.draw();
    if (!chosen) return;
    const {box, row} = chosen;
    const middle = box.start + box.duration / 2;
    const isCritical =
        this.rows[row].critical.some(([start, length]) => start <= middle && middle <= start + length);
    const figures = [
      humanTime(box.duration), box.efficiency > 0 && `${(100 * box.efficiency).toFixed(1)}% of its roofline`,
      isCritical && 'on the critical path',
      box.count > 1 && `${box.count} in all, of which this is the longest`
    ];
    this.tip.replaceChildren(
        html('p', {}, html('strong', {}, box.name || boxKinds[box.kind][0])),
        ...(box.kernel && box.kernel !== box.name ? [html('p', {class: 'place'}, box.kernel)] : []),
        html('p', {}, figures.filter(Boolean).join(', ')));
    const {left, top, pitch} = Timeline.layout;
    const x = Math.min(Math.max(this.xOf(box.start), left), this.frame.clientWidth - this.tip.offsetWidth);
    this.tip.style.left = `${Math.max(x, 0)}px`;
    this.tip.style.top = `${top + (row + 1) * pitch}px`;
  }

  isLit(box) {
    return this.finding === null ||
        (this.finding.index < 31 && (box.findings >> this.finding.index & 1) === 1);
  }

  draw() {
    const {left, top, pitch} = Timeline.layout;
    const [width, height] = [this.frame.clientWidth, top + this.rows.length * pitch];
    if (width <= left) return;
    Object.assign(this.canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    const context = this.canvas.getContext('2d');
    const style = getComputedStyle(this.canvas);
    const paint = Object.fromEntries([
      'ink', 'faint', 'rule', 'bad', 'paper', ...Array.from({length: 9}, (_, i) => `c${i}`)
    ].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(
        context, {font: '12px system-ui, sans-serif', textBaseline: 'middle', fillStyle: paint.faint});
    this.rows.forEach((row, i) => context.fillText(row.title, 0, top + i * pitch + 10, left - 8));
    context.rect(left, 0, width - left, height);
    context.clip();
    this.drawAxis(context, paint, height);
    this.rows.forEach((row, i) => this.drawRow(context, paint, row, top + i * pitch));

    const lit = this.rows.flatMap((row) => row.boxes).filter((box) => box.isOfStep && this.isLit(box));
    const count = lit.reduce((sum, box) => sum + box.count, 0);
    this.status.textContent = `${humanTime(this.to - this.from)} of ${humanTime(this.length)}` +
        (this.finding ? `; ${count} lit for: ${this.finding.title}` : '');
  }

  drawAxis(context, paint, height) {
    const rough = 110 / this.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const [size, unit] = this.length >= 1e6 ? [1e6, 'ms'] : [1e3, 'µs'];
    const digits = Math.max(Math.ceil(-Math.log10(gap / size)), 0);
    for (let time = Math.ceil(this.from / gap) * gap; time <= this.to; time += gap) {
      context.fillStyle = paint.rule;
      context.fillRect(Math.round(this.xOf(time)), 4, 1, height);
      context.fillStyle = paint.faint;
      context.fillText(`${(time / size).toFixed(digits)} ${unit}`, this.xOf(time) + 4, 10);
    }
  }

  drawRow(context, paint, row, y) {
    const {left, height} = Timeline.layout;
    const [scale, right] = [this.scale, this.frame.clientWidth];
    const place = (start, length) => {
      const x = Math.max(left + (start - this.from) * scale, left - 1);
      return [x, Math.min(left + (start + length - this.from) * scale, right + 1) - x];
    };
    for (const box of row.boxes) {
      const [x, width] = place(box.start, box.duration);
      if (width < 0) continue;
      const isLit = this.isLit(box);
      context.globalAlpha = !isLit ? 0.12 : box.isOfStep ? 1 : 0.3;
      context.fillStyle = paint[`c${boxKinds[box.kind][1]}`];
      context.fillRect(x, y, Math.max(width - (width > 4 ? 1 : 0), this.finding && isLit ? 1 : 0.4), height);
      if (box === this.chosen?.box) {
        Object.assign(context, {globalAlpha: 1, strokeStyle: paint.ink});
        context.strokeRect(x, y, Math.max(width, 1), height);
      }
      const room = Math.floor((width - 6) / 6.6);
      const text = (box.name || (box.kind === 'wait' ? 'waits' : '')).replace(/^aten::/, '');
      if (room < 3 || !text) continue;
      const isPale = !isLit || !box.isOfStep;
      const ink = {op: paint.ink, wait: paint.ink, host: '#000', data: '#000'}[box.kind] ?? paint.paper;
      Object.assign(context, {fillStyle: isPale ? paint.ink : ink, globalAlpha: isPale ? 0.35 : 1});
      context.fillText(
          text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y + height / 2 + 1, width - 6);
    }
    Object.assign(context, {globalAlpha: 1, fillStyle: paint.bad});
    for (const [start, length] of row.critical) {
      const [x, width] = place(start, length);
      if (width >= 0) context.fillRect(x, y + height + 2, Math.max(width, 0.5), 3);
    }
  }
}
