import { isUtf8 } from 'node:buffer';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { EdgetideError } from '../lib/model/errors.ts';
import { checkServiceSize, LARGEST_SERVICE_BYTES } from '../lib/model/service.ts';
import { readFileUpTo } from '../lib/support/read-input.ts';
import { decodeText } from '../lib/support/text.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';
import { statefulLines } from './support/status-text.ts';

export function applyCommand(): Command {
  return clientCommand('apply', 'add a service, or change one')
    .argument('<file>', 'the service, in YAML or JSON')
    .action(async (file: string, options: ClientOptions) => {
      const { parseServiceFile } = await import('../lib/model/service-file.ts');
      const parsed = parseServiceFile(readServiceText(file), file, (from) =>
        readIncluded(resolve(dirname(file), from)),
      );
      checkServiceSize(Buffer.byteLength(JSON.stringify(parsed)), `${file}, with its files,`);
      const applied = await clientOf(options).apply(parsed);
      const { service, revision, changed, warnings } = applied;
      const pins = Object.entries(applied.images ?? {}).map(([build, { reference }]) => `  ${build}: ${reference}`);
      const summary = `${service.name} ${changed ? 'is now' : 'is unchanged,'} at revision ${revision}.`;
      report(
        options,
        applied,
        [summary, ...pins, ...(applied.stateful ? statefulLines(applied.stateful) : [])].join('\n'),
      );
      for (const warning of warnings) console.error(`Warning: ${warning}`);
    });
}

function readServiceText(file: string): string {
  const bytes = readFileUpTo(file, LARGEST_SERVICE_BYTES);
  checkServiceSize(bytes.length, file);
  const text = decodeText(bytes);
  if (text.includes('\uFFFD')) throw new EdgetideError('invalid', `${file} is not in UTF-8.`, 'Save it as UTF-8.');
  return text;
}

/** Exactly as it is, line ends and all. */
function readIncluded(path: string): string {
  const bytes = readFileUpTo(path, LARGEST_SERVICE_BYTES);
  checkServiceSize(bytes.length, path);
  if (isUtf8(bytes)) return bytes.toString();
  throw new EdgetideError('invalid', `${path} is not text in UTF-8.`, 'Store it with `edgetide secret set --file`.');
}
