const UNITS = ['B', 'Ki', 'Mi', 'Gi', 'Ti'];

/** Finer than `formatMemory`, since a unikernel can be well under 1Mi. */
export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))}${UNITS[power]}`;
}
