// Writes docs/reference/ from the source.

import { mkdirSync, writeFileSync } from 'node:fs';
import { packagePath } from '../../../lib/support/paths.ts';
import { referenceFiles } from './files.ts';

mkdirSync(packagePath('docs/reference'), { recursive: true });
for (const [name, text] of Object.entries(await referenceFiles()))
  writeFileSync(packagePath(`docs/reference/${name}`), text);
