import { EdgetideError } from '../../model/errors.ts';
import type { RecordType, StaticRecord } from '../../model/record.ts';
import { isInZones } from '../../model/record-name.ts';
import type { Service } from '../../model/service.ts';
import type { NameServers } from '../name-servers.ts';
import { answeringAs } from '../rollout/in-force.ts';
import type { Catalogue } from '../store/catalogue.ts';
import { Challenges } from './challenges.ts';
import type { ZoneFacts } from './claims.ts';
import { checkNames, hostnameWarnings } from './hostnames.ts';
import { Records } from './records.ts';

/** What the zone holds beside services. Names are whole, so they keep their meaning when the zone's setting changes. */
export class FleetZone {
  readonly records: Records;
  readonly #catalogue: Catalogue;
  readonly #nameServers: NameServers;
  readonly #challenges = new Challenges();

  constructor(catalogue: Catalogue, nameServers: NameServers) {
    this.#catalogue = catalogue;
    this.#nameServers = nameServers;
    this.records = new Records(
      catalogue,
      () => this.#facts(),
      (names) => this.#publish(names),
    );
    this.#publish([...catalogue.records.all.keys()]);
  }

  /** Throws if one of the service's names is taken. Returns warnings. */
  admit(service: Service): string[] {
    checkNames(service, this.#facts());
    return hostnameWarnings(service, this.#nameServers.zones);
  }

  /** The static records at a whole name. It follows no CNAME or wildcard. */
  recordsAt(name: string, type?: RecordType): StaticRecord[] {
    const records = this.#catalogue.records.all.get(plain(name)) ?? [];
    return records.filter((record) => type === undefined || record.type === type);
  }

  /** Resolves, once every live name server answers with the TXT record, to the function that withdraws it. */
  async publishChallenge(given: string, value: string): Promise<() => Promise<void> | void> {
    const name = plain(given);
    await this.#nameServers.opened();
    const { zones } = this.#nameServers;
    if (!isInZones(zones, name)) {
      const problem = `${name} is in no zone that Edgetide serves (${zones.join(', ') || 'no name server runs'}).`;
      throw new EdgetideError('invalid', problem, 'Use a name inside the zone, or supply a certificate.');
    }
    if (this.recordsAt(name, 'CNAME').length > 0) {
      const remedy = `Remove it with \`edgetide record rm ${name} CNAME\`.`;
      throw new EdgetideError('conflict', `${name} has a CNAME record, so it cannot hold a challenge.`, remedy);
    }
    const remove = this.#challenges.add(name, value);
    this.#publish([name]);
    await new Promise<void>((confirmed) => this.#nameServers.others.whenConfirmed(confirmed));
    return () => {
      remove();
      this.#publish([name]);
    };
  }

  /** For names whose records another orchestrator has changed. */
  recordsChanged(names: readonly string[]): void {
    this.#publish(names);
  }

  #facts(): ZoneFacts {
    return {
      zones: this.#nameServers.zones,
      nameServers: [...this.#nameServers.listed, ...this.#nameServers.others.listeners].flatMap(
        ({ hostname }) => hostname ?? [],
      ),
      services: [...this.#catalogue.services.values()].map(answeringAs),
      records: this.#catalogue.records.all,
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
