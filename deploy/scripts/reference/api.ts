export async function apiFiles(): Promise<Record<string, string>> {
  return {};
}
