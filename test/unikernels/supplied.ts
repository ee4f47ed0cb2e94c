// The real unikernels and tenders that the user supplies. CONTRIBUTING.md says what each file must be.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

/** Returns the paths of those files in the folder that UNIKERNELS names. Names everything that is missing at once. */
export function supplied(...names: string[]): string[] {
  const folder = process.env.UNIKERNELS;
  const remedy = 'CONTRIBUTING.md says what the folder holds.';
  if (!folder) throw new Error(`Set UNIKERNELS to a folder of real unikernels. ${remedy}`);
  const missing = names.filter((name) => !existsSync(resolve(folder, name)));
  if (missing.length > 0) throw new Error(`${folder} has no ${missing.join(', ')}. ${remedy}`);
  return names.map((name) => resolve(folder, name));
}
