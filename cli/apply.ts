import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';
import { checkServiceSize, LARGEST_SERVICE_BYTES } from '../model/service.ts';
import { decodeText } from '../support/text.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report } from './support/output.ts';

export function applyCommand(): Command {
  return clientCommand('apply', 'add a service, or change one')
    .argument('<file>', 'the service, in YAML or JSON')
    .action(async (file: string, options: ClientOptions) => {
      const { parseServiceFile } = await import('../model/service-file.ts');
      const applied = await clientOf(options).apply(parseServiceFile(await readServiceText(file), file));
      const { service, revision, changed, warnings } = applied;
      const pins = Object.entries(applied.images ?? {}).map(([build, { reference }]) => `\n  ${build}: ${reference}`);
      const summary = `${service.name} ${changed ? 'is now' : 'is unchanged,'} at revision ${revision}.`;
      report(options, applied, summary + pins.join(''));
      for (const warning of warnings) console.error(`Warning: ${warning}`);
    });
}

async function readServiceText(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: LARGEST_SERVICE_BYTES })).catch((error: unknown) => {
    const cause = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new EdgetideError('invalid', `Cannot read ${file}: ${cause}.`, 'Check the path.');
  });
  checkServiceSize(bytes.length, file);
  const text = decodeText(bytes);
  if (text.includes('\uFFFD')) throw new EdgetideError('invalid', `${file} is not in UTF-8.`, 'Save it as UTF-8.');
  return text;
}
