import { isUtf8 } from 'node:buffer';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { EdgetideError } from '../../lib/model/errors.ts';
import { checkServiceSize, LARGEST_SERVICE_BYTES } from '../../lib/model/service.ts';
import { readFileUpTo } from '../../lib/support/read-input.ts';
import { type ClientOptions, clientCommand, clientOf, decodeUserFile } from '../support/options.ts';
import { indented, report, warn } from '../support/output.ts';
import { statefulLines } from '../support/status-text.ts';

export function applyCommand(): Command {
  return clientCommand('apply', 'add a service, or change one')
    .argument('<file>', 'the service, in YAML or JSON')
    .action(runApply);
}

async function runApply(file: string, options: ClientOptions): Promise<void> {
  const { parseServiceFile } = await import('../../lib/model/service-file.ts');
  const text = decodeUserFile(readServiceBytes(file), file);
  const parsed = parseServiceFile(text, file, (from) => readIncluded(resolve(dirname(file), from)));
  checkServiceSize(Buffer.byteLength(JSON.stringify(parsed)), `${file}, with its files,`);
  const applied = await clientOf(options).apply(parsed);
  const { service, revision, changed, warnings, images = {}, stateful } = applied;
  const summary = `${service.name} ${changed ? 'is now' : 'is unchanged,'} at revision ${revision}.`;
  const pins = Object.entries(images).map(([build, { reference }]) => `  ${build}: ${reference}`);
  report(options, applied, summary, ...pins, ...indented(statefulLines(stateful)));
  warnings.forEach(warn);
}

function readServiceBytes(path: string): Buffer {
  const bytes = readFileUpTo(path, LARGEST_SERVICE_BYTES);
  checkServiceSize(bytes.length, path);
  return bytes;
}

/** Returns a file that the service names in `from`, with its line ends unchanged. */
function readIncluded(path: string): string {
  const bytes = readServiceBytes(path);
  if (isUtf8(bytes)) return bytes.toString();
  throw new EdgetideError('invalid', `${path} is not text in UTF-8.`, 'Store it with `edgetide secret set --file`.');
}
