/** Whether every word that was typed is somewhere in `texts`, in any case. */
export function matchesSearch(typed: string, texts: readonly string[]): boolean {
  const text = texts.join(' ').toLowerCase();
  const words = typed.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}
