import type { Command } from 'commander';
import type { RecordsAdded, StaticRecord } from '../../lib/model/record.ts';
import { LARGEST_ZONE_FILE_BYTES, LONGEST_RECORD_TTL } from '../../lib/model/record.ts';
import { isInZones } from '../../lib/model/record-value.ts';
import { checkZoneFileSize } from '../../lib/model/zone-file.ts';
import { readFileUpTo } from '../../lib/support/read-input.ts';
import {
  type ClientOptions,
  clientCommand,
  clientOf,
  commandGroup,
  decodeUserFile,
  wholeOption,
} from '../support/options.ts';
import { listing, report, table, warn } from '../support/output.ts';

const NAME_HELP = '@ for the zone itself, www, or www.example.com';

export function recordCommand(): Command {
  const add = clientCommand('add', 'add a static record to the zone')
    .argument('<name>', NAME_HELP)
    .argument('<type>', 'A, AAAA, CNAME, MX, TXT, CAA or SRV')
    .argument('<value...>', 'such as 192.0.2.1, or 10 mail.example.com')
    .option(
      '--ttl <seconds>',
      'the TTL of all records of this name and type (default: theirs, or 3600)',
      wholeOption(0, LONGEST_RECORD_TTL),
    )
    .action(async (name: string, type: string, value: string[], options: ClientOptions & { ttl?: number }) => {
      reportAdded(options, await clientOf(options).addRecord({ name, type, value: value.join(' '), ttl: options.ttl }));
    });
  const remove = clientCommand('rm', 'remove a name’s records of one type, or only the one with this value')
    .argument('<name>', NAME_HELP)
    .argument('<type>', 'the records’ type')
    .argument('[value...]', 'the value of the one record to remove')
    .action(async (name: string, type: string, words: string[], options: ClientOptions) => {
      const value = words.length > 0 ? words.join(' ') : undefined;
      const { removed } = await clientOf(options).deleteRecords({ name, type, value });
      report(options, { removed }, `Removed:\n${table(removed.map(rowOf), '  ')}`);
    });
  const load = clientCommand('import', 'add all the records of a zone file, or none')
    .argument('<zonefile>', 'in BIND format, as registrars export it')
    .action(async (file: string, options: ClientOptions) => {
      const bytes = readFileUpTo(file, LARGEST_ZONE_FILE_BYTES);
      checkZoneFileSize(bytes.length);
      reportAdded(options, await clientOf(options).importRecords(decodeUserFile(bytes, file)));
    });
  const list = clientCommand('ls', 'list the static records').action(listRecords);
  return commandGroup('record', 'add, list, remove and import the zone’s static DNS records', [
    add,
    list,
    remove,
    load,
  ]);
}

function rowOf({ name, ttl, type, value }: StaticRecord): string[] {
  return [name, String(ttl), type, type === 'TXT' ? JSON.stringify(value) : value];
}

function reportAdded(options: ClientOptions, outcome: RecordsAdded): void {
  const { added, unchanged, warnings } = outcome;
  const text = added.length > 0 ? `Added:\n${table(added.map(rowOf), '  ')}` : 'Nothing was added.';
  const existing = unchanged.length;
  report(options, outcome, text, existing > 0 && `${existing} ${existing > 1 ? 'were' : 'was'} there already.`);
  warnings.forEach(warn);
}

async function listRecords(options: ClientOptions): Promise<void> {
  const list = await clientOf(options).records();
  const { records } = list;
  const none = 'No static records. Add one with `edgetide record add NAME TYPE VALUE`.';
  report(options, list, listing(['NAME', 'TTL', 'TYPE', 'VALUE'], records.map(rowOf), none));
  const zones = list.zones.map(({ zone }) => zone);
  const outside = new Set(records.map(({ name }) => name).filter((name) => !isInZones(zones, name)));
  if (outside.size > 0) warn(`no running name server has the zone of ${[...outside].join(', ')}.`);
}
