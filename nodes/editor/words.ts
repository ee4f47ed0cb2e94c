/** What a locale file holds. */
export interface Words {
  [key: string]: string | Words;
}

export function has(words: Words, key: string): boolean {
  return key.split('.').reduce<unknown>((part, step) => (part as Words | undefined)?.[step], words) !== undefined;
}
