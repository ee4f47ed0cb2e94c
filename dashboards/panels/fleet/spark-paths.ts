type Column = readonly (number | null)[];

/** The drawing is one unit wide for each interval, and this high. */
export const SPARK_HEIGHT = 100;

/** Returns SVG paths, on one scale from zero. An interval without a figure is a gap, and not zero. */
export function sparkPaths(demand: Column, capacity: Column): Record<'demand' | 'capacity' | 'shortfall', string> {
  const most = Math.max(...demand.map(Number), ...capacity.map(Number)) || 1;
  const y = (value: number): number => Math.round(SPARK_HEIGHT * (1 - value / most));
  const bar = (x: number, bottom: number, top: number): string => `M${x} ${y(bottom)}V${y(top)}h1V${y(bottom)}z`;
  const step = (value: number, x: number): string => (demand[x - 1] == null ? `M${x} ${y(value)}h1` : `V${y(value)}h1`);
  const lack = (value: number | null, x: number): string => {
    const ready = capacity[x];
    return value !== null && ready != null && value > ready ? bar(x, ready, value) : '';
  };
  return {
    demand: demand.map((value, x) => (value === null ? '' : step(value, x))).join(''),
    capacity: capacity.map((value, x) => (value ? bar(x, 0, value) : '')).join(''),
    shortfall: demand.map(lack).join(''),
  };
}
