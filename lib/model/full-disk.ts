/** Agents and the store report a full disk in these words, and agents of other versions do too, so they must stay. */
export function fullDiskText(dir: string): string {
  return `The disk that holds ${dir} is full`;
}

export function reportsFullDisk(text: string): boolean {
  return new RegExp(fullDiskText('.*')).test(text);
}
