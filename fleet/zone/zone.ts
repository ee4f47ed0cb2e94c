import { EdgetideError } from '../../model/errors.ts';
import { relativeTo } from '../../model/hostname.ts';
import type { RecordType, StaticRecord } from '../../model/record.ts';
import type { NameServers } from '../name-servers.ts';
import type { Catalogue } from '../store/catalogue.ts';
import { Challenges } from './challenges.ts';

/** What the zone holds beside services. Names are whole, so they keep their meaning when the zone's setting changes. */
export class FleetZone {
  readonly #catalogue: Catalogue;
  readonly #nameServers: NameServers;
  readonly #challenges = new Challenges();

  constructor(catalogue: Catalogue, nameServers: NameServers) {
    this.#catalogue = catalogue;
    this.#nameServers = nameServers;
    this.#publish([...catalogue.records.all.keys()]);
  }

  /** The static records at a whole name. It follows no CNAME or wildcard. */
  recordsAt(name: string, type?: RecordType): StaticRecord[] {
    const records = this.#catalogue.records.all.get(plain(name)) ?? [];
    return records.filter((record) => type === undefined || record.type === type);
  }

  /** Resolves, once every name server answers with the TXT record, to the function that withdraws it. */
  async publishChallenge(given: string, value: string): Promise<() => Promise<void> | void> {
    const name = plain(given);
    await this.#nameServers.opened();
    const { zones } = this.#nameServers;
    if (!zones.some((zone) => relativeTo(zone, name) !== undefined)) {
      const problem = `${name} is in no zone that Edgetide serves (${zones.join(', ') || 'no name server runs'}).`;
      throw new EdgetideError('invalid', problem, 'Use a name inside the zone, or supply a certificate.');
    }
    if (this.recordsAt(name, 'CNAME').length > 0) {
      const remedy = `Remove it with \`edgetide record rm ${name} CNAME\`.`;
      throw new EdgetideError('conflict', `${name} has a CNAME record, so it cannot hold a challenge.`, remedy);
    }
    const remove = this.#challenges.add(name, value);
    this.#publish([name]);
    return () => {
      remove();
      this.#publish([name]);
    };
  }

  #publish(names: readonly string[]): void {
    if (names.length === 0) return;
    const statics = names.map((name) => {
      const records = [...this.recordsAt(name), ...this.#challenges.at(name)];
      const distinct = new Map(records.map((record) => [`${record.type} ${record.value}`, record]));
      return { name, records: [...distinct.values()] };
    });
    this.#nameServers.amend({ serial: this.#nameServers.nextSerial(), names: [], records: [], removed: [], statics });
  }
}

function plain(name: string): string {
  return name.toLowerCase().replace(/\.$/, '');
}
