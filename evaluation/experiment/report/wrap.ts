/** In pixels, for a wide font: SVG does not wrap text, and a saved figure meets whatever font its reader has. */
export function textWidth(text: string, size: number): number {
  let width = 0;
  for (const character of text) {
    if (/[ijlrtfI .,:;'()/]/.test(character)) width += 0.37;
    else if (/[mwMW%\u2e80-\u{10ffff}]/u.test(character)) width += 1;
    else width += /[A-Z]/.test(character) ? 0.72 : 0.63;
  }
  return width * size;
}

/** Lines that fit, broken between words where there are any. */
export function wrap(text: string, size: number, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const pieces = textWidth(word, size) > width ? [...word] : [word];
    for (const [index, piece] of pieces.entries()) {
      const joined = `${lines.at(-1)}${index === 0 ? ' ' : ''}${piece}`;
      if (lines.length > 0 && textWidth(joined, size) <= width) lines[lines.length - 1] = joined;
      else lines.push(piece);
    }
  }
  return lines;
}
