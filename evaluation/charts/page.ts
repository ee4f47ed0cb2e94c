import { type Content, html, type Markup } from './markup.ts';

const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2228; background: #fff; max-width: 62rem; margin: 0 auto; padding: 1rem; print-color-adjust: exact; }
h1, li { overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: .5rem 0; }
h2 { font-size: 1.15rem; margin: 2rem 0 .4rem; padding-top: .8rem; border-top: 1px solid #d5dae0; }
h2, h2 + p, .legend { break-after: avoid; }
p { margin: .4rem 0; }
small, .aside { color: #525c66; font-size: .87rem; font-weight: normal; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; margin: .8rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; text-align: right; border-bottom: 1px solid #e3e7eb; }
thead th { vertical-align: bottom; font-size: .87rem; border-color: #8b949e; }
th:first-child { text-align: left; padding-left: 0; }
figure { margin: .6rem 0; break-inside: avoid; }
.plot { padding: 12px 14px 0 48px; }
.plot > svg { display: block; }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.1rem; list-style: none; padding: 0; margin: .5rem 0; font-size: .87rem; }
.legend svg { vertical-align: middle; margin-right: .35rem; }
@media screen and (max-width: 36rem) { body { padding: .7rem; } }
@media print { body { font-size: 12px; padding: 0; } .scroll { overflow: visible; } }
`;

/**
 * Returns an HTML document with no script and nothing to fetch: the empty icon keeps a browser from asking for one.
 * `style` is not escaped, so it must not hold users' text.
 */
export function page(title: string, style: string, ...body: Content[]): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>${title}</title><style>${{ source: STYLE + style }}</style></head>
<body><h1>${title}</h1>${body}</body></html>\n`.source;
}

/** The first cell of each row heads it. A table that is too wide scrolls, and one with no rows is left out. */
export function table(className: string, headings: string[], rows: Content[][]): Content {
  const head = html`<thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>`;
  const body = rows.map(
    ([name, ...cells]) => html`<tr><th scope="row">${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`,
  );
  const whole = html`<table class="${className}">${head}<tbody>${body}</tbody></table>`;
  return rows.length > 0 && html`<div class="scroll">${whole}</div>`;
}

export function list(items: string[]): Markup {
  return html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;
}

/** A paragraph of small print. */
export function aside(...content: Content[]): Markup {
  return html`<p class="aside">${content}</p>`;
}
