import { readFileSync } from 'node:fs';
import { packagePath } from './paths.ts';

/** Filled in by the build of the agent's bundle, which has no package.json beside it. */
declare const EDGETIDE_VERSION: string | undefined;

export function packageVersion(): string {
  if (typeof EDGETIDE_VERSION === 'string') return EDGETIDE_VERSION;
  return JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version;
}
