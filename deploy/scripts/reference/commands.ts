export async function commandFiles(): Promise<Record<string, string>> {
  return {};
}
