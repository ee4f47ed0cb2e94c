export async function nodeFiles(): Promise<Record<string, string>> {
  return {};
}
