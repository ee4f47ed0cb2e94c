/** Returns a Markdown table. A cell may hold pipes and line breaks. */
export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replace(/\s*\n\s*/g, ' ')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

/** Joins blocks into a page, under a note that says where to change it. */
export function page(title: string, source: string, blocks: readonly string[]): string {
  const note = `<!-- Written by \`npm run reference\` from ${source}. Change it there. -->`;
  return `${[note, `# ${title}`, ...blocks.filter(Boolean)].join('\n\n')}\n`;
}
