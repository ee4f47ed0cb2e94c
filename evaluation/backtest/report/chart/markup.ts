/** HTML or SVG that is ready to write. Any plain string is text, so escaping cannot be forgotten. */
export interface Markup {
  readonly source: string;
}
export type Content = Markup | string | false | undefined | Content[];
export type Attributes = Record<string, string | number | undefined>;

const VOID_ELEMENTS = new Set(['meta', 'link']);

export function tag(name: string, attributes: Attributes, ...content: Content[]): Markup {
  const pairs = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${escapeText(String(value))}"`,
  );
  const start = `<${name}${pairs.join('')}>`;
  return { source: VOID_ELEMENTS.has(name) ? start : `${start}${sourceOf(content)}</${name}>` };
}

function sourceOf(content: Content): string {
  if (!content) return '';
  if (typeof content === 'string') return escapeText(content);
  return Array.isArray(content) ? content.map(sourceOf).join('') : content.source;
}

function escapeText(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
