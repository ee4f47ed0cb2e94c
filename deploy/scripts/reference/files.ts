import { apiFiles } from './api.ts';
import { commandFiles } from './commands.ts';
import { nodeFiles } from './nodes.ts';
import { schemaFiles } from './schemas.ts';

/** Returns the text of each file of docs/reference/, by its name. */
export async function referenceFiles(): Promise<Record<string, string>> {
  return Object.assign({}, ...(await Promise.all([schemaFiles(), commandFiles(), nodeFiles(), apiFiles()])));
}
