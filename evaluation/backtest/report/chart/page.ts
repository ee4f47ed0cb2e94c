import { type Content, tag } from './markup.ts';

const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2228; background: #fff; max-width: 62rem; margin: 0 auto;
  padding: 1rem; print-color-adjust: exact; }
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
.panels figure { align-self: end; }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, max(19rem, 40%)), 1fr)); column-gap: 1rem; }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.1rem; list-style: none; padding: 0; margin: .5rem 0;
  font-size: .87rem; }
.legend svg { vertical-align: middle; margin-right: .35rem; }
@media screen and (max-width: 36rem) {
  body { padding: .7rem; }
  table, thead, tbody { display: block; }
  tr { display: flex; flex-wrap: wrap; padding: .3rem 0; border-bottom: 1px solid #d5dae0; }
  tr > * { flex: 1 1 10%; min-width: 0; padding: 0; border: 0; font-size: .85rem; }
  thead th { font-size: .7rem; font-weight: normal; }
  th:first-child { flex-basis: 100%; }
}
@media print { body { font-size: 12px; padding: 0; } .scroll { overflow: visible; } }
`;

/** A document that needs nothing but itself. */
export function page(title: string, ...body: Content[]): string {
  return styledPage(title, '', body);
}

/** The same, with more rules of style, which must not hold users' text. */
export function styledPage(title: string, style: string, ...body: Content[]): string {
  const head = tag(
    'head',
    {},
    tag('meta', { charset: 'utf-8' }),
    tag('meta', { name: 'viewport', content: 'width=device-width, initial-scale=1' }),
    tag('meta', {
      'http-equiv': 'Content-Security-Policy',
      content: "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    }),
    // Without an icon, a browser asks the server for one.
    tag('link', { rel: 'icon', href: 'data:,' }),
    tag('title', {}, title),
    tag('style', {}, { source: STYLE + style }),
  );
  return `<!doctype html>\n${tag('html', { lang: 'en' }, head, tag('body', {}, tag('h1', {}, title), body)).source}\n`;
}
