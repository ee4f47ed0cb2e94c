/** The wait after `failures` in a row: none after none, `firstMs` after one, and then doubled up to `longestMs`. */
export function backOffMs(failures: number, firstMs: number, longestMs: number): number {
  return failures < 1 ? 0 : Math.min(firstMs * 2 ** (failures - 1), longestMs);
}
