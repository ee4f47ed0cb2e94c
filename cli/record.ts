import { Command } from 'commander';
import { EdgetideError } from '../lib/model/errors.ts';
import { wholeNumber } from '../lib/model/fields.ts';
import {
  LARGEST_ZONE_FILE_BYTES,
  LONGEST_RECORD_TTL,
  type RecordsAdded,
  type StaticRecord,
} from '../lib/model/record.ts';
import { isInZones } from '../lib/model/record-name.ts';
import { checkZoneFileSize } from '../lib/model/zone-file.ts';
import { readFileUpTo } from '../lib/support/read-input.ts';
import { decodeText } from '../lib/support/text.ts';
import { type ClientOptions, clientCommand, clientOf, numberOption } from './support/options.ts';
import { printable, report, table } from './support/output.ts';

const NAME_HELP = '@ for the zone itself, www, or www.example.com';

export function recordCommand(): Command {
  const add = clientCommand('add', 'add a static record to the zone')
    .argument('<name>', NAME_HELP)
    .argument('<type>', 'A, AAAA, CNAME, MX, TXT, CAA or SRV')
    .argument('<value...>', 'such as 192.0.2.1, or 10 mail.example.com')
    .option(
      '--ttl <seconds>',
      'for all records of this name and type (default: theirs, or 3600)',
      numberOption(wholeNumber(0, LONGEST_RECORD_TTL)),
    )
    .action(async (name: string, type: string, value: string[], options: ClientOptions & { ttl?: number }) => {
      reportAdded(options, await clientOf(options).addRecord({ name, type, value: value.join(' '), ttl: options.ttl }));
    });
  const remove = clientCommand('rm', 'remove a name’s records of one type, or only the one with this value')
    .argument('<name>', NAME_HELP)
    .argument('<type>')
    .argument('[value...]')
    .action(async (name: string, type: string, words: string[], options: ClientOptions) => {
      const value = words.length > 0 ? words.join(' ') : undefined;
      const { removed } = await clientOf(options).deleteRecords({ name, type, value });
      report(options, { removed }, `Removed:\n${table(removed.map(rowOf), '  ')}`);
    });
  const load = clientCommand('import', 'add all the records of a zone file, or none')
    .argument('<zonefile>', 'in BIND format, as registrars export it')
    .action(async (file: string, options: ClientOptions) => {
      reportAdded(options, await clientOf(options).importRecords(readZoneFile(file)));
    });
  return new Command('record')
    .description('add, list, remove and import the zone’s static DNS records')
    .addCommand(add)
    .addCommand(clientCommand('ls', 'list the static records').action(listRecords))
    .addCommand(remove)
    .addCommand(load);
}

function readZoneFile(file: string): string {
  const bytes = readFileUpTo(file, LARGEST_ZONE_FILE_BYTES);
  checkZoneFileSize(bytes.length);
  const text = decodeText(bytes);
  if (text.includes('\uFFFD')) throw new EdgetideError('invalid', `${file} is not in UTF-8.`, 'Save it as UTF-8.');
  return text;
}

function rowOf({ name, ttl, type, value }: StaticRecord): string[] {
  return [name, String(ttl), type, type === 'TXT' ? JSON.stringify(value) : value];
}

function reportAdded(options: ClientOptions, outcome: RecordsAdded): void {
  const { added, unchanged, warnings } = outcome;
  const parts = [
    added.length > 0 ? `Added:\n${table(added.map(rowOf), '  ')}` : 'Nothing was added.',
    ...(unchanged.length > 0 ? [`${unchanged.length} ${unchanged.length > 1 ? 'were' : 'was'} there already.`] : []),
  ];
  report(options, outcome, parts.join('\n'));
  for (const warning of warnings) console.error(`Warning: ${printable(warning)}`);
}

async function listRecords(options: ClientOptions): Promise<void> {
  const list = await clientOf(options).records();
  const { records } = list;
  const none = 'No static records. Add one with `edgetide record add NAME TYPE VALUE`.';
  report(options, list, records.length > 0 ? table([['NAME', 'TTL', 'TYPE', 'VALUE'], ...records.map(rowOf)]) : none);
  const zones = list.zones.map(({ zone }) => zone);
  const outside = new Set(records.map(({ name }) => name).filter((name) => !isInZones(zones, name)));
  if (outside.size > 0) console.error(`Warning: no running name server has the zone of ${[...outside].join(', ')}.`);
}
