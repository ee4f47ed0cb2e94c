export async function schemaFiles(): Promise<Record<string, string>> {
  return {};
}
