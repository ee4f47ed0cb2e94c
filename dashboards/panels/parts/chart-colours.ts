import type uPlot from 'uplot';

/** A canvas knows no CSS variable, so a colour such as `var(--et-blue)` is looked up at each drawing. */
export function onCanvas(colour: string): () => string {
  return () =>
    colour.replace(/var\((.+?)\)/, (_all, name) => getComputedStyle(document.documentElement).getPropertyValue(name));
}

export function inTheme({ stroke, fill, ...line }: uPlot.Series): uPlot.Series {
  return {
    ...line,
    ...(typeof stroke === 'string' && { stroke: onCanvas(stroke) }),
    ...(typeof fill === 'string' && { fill: onCanvas(fill) }),
  };
}

/** The legend is HTML and is drawn once, so it keeps the variables. Its first row is the time. */
export function markersOf(lines: readonly uPlot.Series[]): uPlot.Legend.Markers {
  return {
    stroke: (_chart, row) => String(lines[row - 1]?.stroke ?? 'transparent'),
    fill: (_chart, row) => String(lines[row - 1]?.fill ?? 'transparent'),
    dash: (_chart, row) => (lines[row - 1]?.dash ? 'dashed' : 'solid'),
  };
}

/** Returns the function that stops the calls. */
export function onThemeChange(listener: () => void): () => void {
  const dark = matchMedia('(prefers-color-scheme: dark)');
  dark.addEventListener('change', listener);
  return () => dark.removeEventListener('change', listener);
}
