export interface Line {
  text: string;
  /** Whether the other document lacks it. */
  differs: boolean;
}

/** Names each line by the lines that it is nested in, so that `port: 80` of two builds are two lines. */
function placesOf(lines: readonly string[]): string[] {
  const depthOf = (line: string): number => line.search(/\S|$/);
  const repeats = new Map<string, number>();
  let path: string[] = [];
  return lines.map((line) => {
    if (line !== '') path = [...path.filter((outer) => depthOf(outer) < depthOf(line)), line];
    const place = path.join('\n');
    repeats.set(place, (repeats.get(place) ?? 0) + 1);
    return `${repeats.get(place)} ${place}`;
  });
}

/** Returns the lines of one YAML document, compared with another. */
export function comparedLines(yaml: string, other: string): Line[] {
  const lines = yaml.trimEnd().split('\n');
  const others = new Set(placesOf(other.trimEnd().split('\n')));
  return placesOf(lines).map((place, at) => ({ text: lines[at] ?? '', differs: !others.has(place) }));
}
