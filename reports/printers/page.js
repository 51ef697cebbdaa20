
const paragraphs = (lines, style = null) => lines.map((line) => html('p', {class: style}, line));

/** Empty cells come last either way. */
function compareCells(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  const order = typeof valueOf(a) === 'number' ?
      valueOf(a) - valueOf(b) :
      textOf(a).localeCompare(textOf(b), undefined, {numeric: true});
  return direction * order;
}

/** A table that sorts, filters and, if its rows are a tree, folds. It draws only the rows that are shown. */
class TableView {
  constructor(table, name, pageSize) {
    Object.assign(this, {table, pageSize, limit: pageSize, sortColumn: null, direction: 1});
    this.columns =
        table.columns.map((_, i) => i).filter((i) => i === 0 || table.rows.some((row) => row[i] !== null));
    const isString = (value) => typeof value === 'string';
    this.texts = table.rows.map((row) => row.flat().filter(isString).join('\n').toLowerCase());
    this.folded = new Set(table.rows.keys());
    if (table.depths) this.unfoldFirstLevels();

    this.filter = html('input', {type: 'search', placeholder: 'Filter', 'aria-label': `Filter ${name}`});
    this.filter.addEventListener('input', () => this.draw());
    this.count = html('span', {class: 'faint', role: 'status'});
    this.body = html('tbody');
    this.more = html('button', {class: 'more'}, 'Show more');
    this.more.addEventListener('click', () => {
      this.limit += 200;
      this.draw();
    });
    this.headers = this.columns.map((i) => this.header(i));
    const grid =
        html('table', {'aria-label': name}, html('thead', {}, html('tr', {}, this.headers)), this.body);
    this.elements = [
      table.rows.length > 8 ? html('div', {class: 'tools'}, this.filter, this.count) : null,
      html('div', {class: 'scroller'}, grid), this.more
    ];
    this.draw();
  }

  /** Opens the tree level by level, for as long as it fits a page. */
  unfoldFirstLevels() {
    const {depths} = this.table;
    for (let depth = 0; depth < 12 && depths.filter((d) => d <= depth + 1).length <= this.pageSize; ++depth) {
      depths.forEach((d, row) => d === depth && this.folded.delete(row));
    }
    this.limit = Infinity;
  }

  header(index) {
    const column = this.table.columns[index];
    const button = html('button', {title: column.help || null}, column.title);
    const cell = html('th', {scope: 'col', class: column.isText ? 'text' : null}, button);
    // The first press sorts, the second turns the order round, and the third restores the rows' own.
    button.addEventListener('click', () => {
      const first = column.isAmount ? -1 : 1;
      const presses = this.sortColumn !== index ? 1 : this.direction === first ? 2 : 3;
      [this.sortColumn, this.direction] = [presses === 3 ? null : index, presses === 1 ? first : -first];
      for (const header of this.headers) header.removeAttribute('aria-sort');
      if (presses < 3) cell.setAttribute('aria-sort', this.direction > 0 ? 'ascending' : 'descending');
      this.draw();
    });
    return cell;
  }

  get isTree() {
    return Boolean(this.table.depths) && this.sortColumn === null && this.filter.value.trim() === '';
  }

  visibleRows() {
    const {rows, depths} = this.table;
    if (this.isTree) {
      let hiddenBelow = Infinity;
      return [...rows.keys()].filter((row) => {
        if (depths[row] > hiddenBelow) return false;
        hiddenBelow = this.folded.has(row) ? depths[row] : Infinity;
        return true;
      });
    }
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const chosen = [...rows.keys()].filter((row) => words.every((word) => this.texts[row].includes(word)));
    const by = this.sortColumn;
    return by === null ? chosen :
                         chosen.sort((a, b) => compareCells(rows[a][by], rows[b][by], this.direction));
  }

  treeLabel(row, path) {
    const {depths} = this.table;
    const name = depths[row] === 0 ? path ?? '(outside any module)' : path.split('.').at(-1);
    const style = `margin-left:${depths[row] * 1.1}em`;
    if (!(depths[row + 1] > depths[row])) return html('span', {class: 'leaf', style}, name);
    const button = html('button', {style, 'aria-expanded': !this.folded.has(row), 'data-row': row}, name);
    button.addEventListener('click', () => {
      if (!this.folded.delete(row)) this.folded.add(row);
      this.draw();
      this.body.querySelector(`[data-row="${row}"]`).focus();
    });
    return button;
  }

  cell(row, index) {
    const [column, cell] = [this.table.columns[index], this.table.rows[row][index]];
    if (this.isTree && index === this.table.treeColumn)
      return html('td', {class: 'text'}, this.treeLabel(row, valueOf(cell)));
    if (cell === null) return html('td', {class: column.isText ? 'text faint' : 'faint'}, '-');
    if (column.isShare)
      return html('td', {class: 'share', style: `--part:${Math.min(valueOf(cell), 1) * 100}%`}, textOf(cell));
    if (!column.isText) return html('td', {}, textOf(cell));
    const marks = {
      verdict: cell,
      straggler: cell === 'yes' ? 'straggler' : '',
      source: 'wraps',
      module: 'wraps',
      remark: 'wraps'
    };
    const mark = marks[column.name] ?? '';
    return html('td', {class: `text ${mark}`, title: valueOf(cell)}, textOf(cell));
  }

  draw() {
    const rows = this.visibleRows();
    const shown = rows.slice(0, this.limit);
    this.body.replaceChildren(
        ...shown.map((row) => html('tr', {}, this.columns.map((i) => this.cell(row, i)))));
    this.count.textContent = `${shown.length} of ${this.isTree ? this.table.rows.length : rows.length} rows`;
    this.more.hidden = shown.length === rows.length;
  }
}

const strong = (text) => html('strong', {style: 'color:var(--ink)'}, text);

function bytesFreedBy(finding) {
  if (finding.saving_bytes === null) return [];
  const cost = finding.cost_ns === null ? null : `at a cost of ${textOf(finding.cost_ns)} a step`;
  return ['frees about', strong(textOf(finding.saving_bytes)), cost];
}

function savingOf(finding, index) {
  if (finding.saving_ns === null) return ['not priced'];
  const alone = valueOf(finding.saving_share) < 0.001 ?
      [strong('Nothing'), 'by itself'] :
      ['up to', strong(textOf(finding.saving_ns)), `${textOf(finding.saving_share)} of the time`];
  const isAfterOthers = index > 0 && finding.cumulative_share !== null;
  return [
    ...alone, isAfterOthers ? html('div', {}, `${textOf(finding.cumulative_share)} with the above`) : null
  ];
}

function findingsList(table, priceOf, timeline) {
  const item = (f, i) => html(
      'li', {}, html('div', {class: 'saving faint'}, priceOf(f, i)),
      html(
          'div', {}, html('h3', {}, f.title), paragraphs([`${f.evidence}.`], 'faint'),
          paragraphs([`→ ${f.change}.`]), paragraphs([f.module, f.source, f.range].filter(Boolean), 'place')),
      timeline ? timeline.buttonFor(i, f.title) : null);
  return [html('ol', {class: 'findings'}, recordsOf(table).map(item))];
}

function contentOf({title, kind, table, roofs}, width, isAlone, timeline) {
  if (kind === 'findings') return findingsList(table, savingOf, timeline);
  if (kind === 'memoryFindings') return findingsList(table, bytesFreedBy);
  if (kind === 'memoryCurve') return memoryChart(table, width);
  if (kind === 'timeline') return timeline.elements;
  if (kind === 'waterfall') return waterfallChart(table, width);
  if (kind === 'roofline') return rooflineChart(table, roofs, width);
  const view = new TableView(table, title || 'rows', isAlone ? 200 : table.depths ? 30 : 12);
  return [...(kind === 'wallTime' ? wallTimeChart(table, width) : []), ...view.elements];
}

function showPage(page) {
  document.title = page.title;
  const main = html('main');
  const isAlone = page.sections.length === 1 || page.sections[0].kind === 'waterfall';
  const idOf = (section) => section.title.toLowerCase().replaceAll(' ', '-') || null;
  const warnings = html(
      'details', {class: 'warnings', open: page.warnings.length <= 2 ? '' : null},
      html('summary', {}, page.warnings.length === 1 ? '1 warning' : `${page.warnings.length} warnings`),
      paragraphs(page.warnings));
  fill(document.body, {}, [
    html(
        'header', {}, html('h1', {}, page.title), paragraphs(page.lines),
        page.warnings.length ? warnings : null),
    isAlone ? null :
              html(
                  'nav', {'aria-label': 'Sections'},
                  page.sections.map((s) => html('a', {href: `#${idOf(s)}`}, s.title))),
    main,
    page.footnotes.length ?
        html('footer', {}, html('h2', {}, 'Coverage'), paragraphs(page.footnotes, 'faint')) :
        null,
  ]);
  const width = Math.max(main.clientWidth, 520);
  const step = page.sections.find((section) => section.step)?.step;
  const timeline = step ? new Timeline(step) : null;
  for (const section of page.sections) {
    main.append(html(
        'section', {id: idOf(section)}, section.title ? html('h2', {}, section.title) : null,
        paragraphs(section.table.notes), contentOf(section, width, isAlone, timeline)));
  }
}

showPage(JSON.parse(document.getElementById('content').textContent));
