/** HTML or SVG that is ready to write. A plain string is always escaped, so escaping cannot be forgotten. */
export interface Markup {
  readonly source: string;
}

export type Content = Markup | string | number | false | undefined | Content[];
export type Attributes = Record<string, string | number | undefined>;

/** A template tag that escapes what it interpolates. Attribute values must stand in double quotes. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return { source: String.raw({ raw: parts }, ...values.map(sourceOf)) };
}

/** Builds an element whose attributes are computed. Those that are undefined are left out. */
export function tag(name: string, attributes: Attributes, ...content: Content[]): Markup {
  const pairs = Object.entries(attributes).map(([key, value]) => value !== undefined && html` ${key}="${value}"`);
  return html`<${name}${pairs}>${content}</${name}>`;
}

function sourceOf(content: Content): string {
  if (content === false || content === undefined) return '';
  if (typeof content !== 'object') return String(content).replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return Array.isArray(content) ? content.map(sourceOf).join('') : content.source;
}
