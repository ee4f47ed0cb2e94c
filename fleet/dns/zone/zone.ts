import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import type { RecordType, StaticRecord } from '../../../lib/model/record.ts';
import { caaOf } from '../../../lib/model/record.ts';
import { isInZones } from '../../../lib/model/record-value.ts';
import type { Service } from '../../../lib/model/service.ts';
import type { Catalogue, State } from '../../state/index.ts';
import { answeringAs } from '../../state/index.ts';
import type { NameServers } from '../name-servers.ts';
import type { ZoneFacts } from './claims.ts';
import { checkNames, hiddenNameWarnings, hostnameWarnings, normalName, serviceAtHostname } from './claims.ts';
import { Records } from './records.ts';

/** What the zone holds beside services. Names are fully qualified, so they keep their meaning when the zone changes. */
export class Zone {
  readonly records: Records;
  readonly #catalogue: Catalogue;
  readonly #nameServers: NameServers;
  /** TXT records that prove the zone is ours. They are never stored, and never cached. */
  readonly #challenges = new Set<StaticRecord>();

  constructor({ store, catalogue, events, warnings }: State, nameServers: NameServers) {
    this.#catalogue = catalogue;
    this.#nameServers = nameServers;
    this.records = new Records(store, () => this.#facts());
    events.on('records', (names) => this.#publish(names));
    warnings.push(() => this.warnings());
    this.#publish([...catalogue.records.keys()]);
  }

  get zones(): string[] {
    return this.#nameServers.zones;
  }

  /** The authorities that the name's own CAA records allow. Undefined if it has none. */
  issuersAt(name: string): string[] | undefined {
    const all = this.recordsAt(name, 'CAA').map(caaOf);
    if (all.length === 0) return undefined;
    return all.filter(({ tag }) => tag.toLowerCase() === 'issue').map(({ value }) => value);
  }

  /** Throws if one of the service's names is taken. Returns warnings. */
  admit(service: Service): string[] {
    const facts = this.#facts();
    checkNames(service, facts);
    return [...hostnameWarnings(service, facts.zones), ...hiddenNameWarnings({ ...facts, services: [service] })];
  }

  /** For `status`: the names that both a service and a name server want. */
  warnings(): string[] {
    const facts = this.#facts();
    const unlisted = this.#nameServers.others.listeners.flatMap((listener) => {
      const service = serviceAtHostname(listener, () => facts.services);
      if (!service || facts.nameServers.includes(listener.hostname ?? '')) return [];
      const problem = `The name server at ${listener.address} is left out of the NS records, since ${listener.hostname} belongs to the service ${service}.`;
      return `${problem} Give it another --hostname.`;
    });
    return [...hiddenNameWarnings(facts), ...unlisted];
  }

  /** The static records at a fully qualified name. It follows no CNAME or wildcard. */
  recordsAt(name: string, type?: RecordType): StaticRecord[] {
    const records = this.#catalogue.records.get(normalName(name)) ?? [];
    return records.filter((record) => type === undefined || record.type === type);
  }

  /** Resolves, once every live name server answers with the TXT record, to the function that withdraws it. */
  async publishChallenge(given: string, value: string): Promise<() => void> {
    const name = normalName(given);
    await this.#nameServers.opened();
    const { zones } = this.#nameServers;
    if (!isInZones(zones, name)) {
      const problem = `${name} is in no zone that Edgetide serves (${zones.join(', ') || 'no name server runs'}).`;
      throw new EdgetideError('invalid', problem, 'Use a name inside the zone, or supply a certificate.');
    }
    if (this.recordsAt(name, 'CNAME').length > 0) {
      const remedy = `Remove it with \`edgetide record rm ${name} CNAME\`.`;
      refuseConflict(`${name} has a CNAME record, so it cannot hold a challenge.`, remedy);
    }
    const challenge: StaticRecord = { name, type: 'TXT', ttl: 0, value };
    this.#challenges.add(challenge);
    this.#publish([name]);
    await new Promise<void>((confirmed) => this.#nameServers.others.whenConfirmed(confirmed));
    return () => {
      this.#challenges.delete(challenge);
      this.#publish([name]);
    };
  }

  #facts(): ZoneFacts {
    const services = [...this.#catalogue.services.values()].map(answeringAs);
    const others = this.#nameServers.others.listeners.filter((other) => !serviceAtHostname(other, () => services));
    return {
      zones: this.#nameServers.zones,
      nameServers: [...this.#nameServers.listed, ...others].flatMap(({ hostname }) => hostname ?? []),
      services,
      records: this.#catalogue.records,
    };
  }

  #publish(names: readonly string[]): void {
    if (names.length === 0) return;
    const statics = names.map((name) => {
      const records = [
        ...this.recordsAt(name),
        ...[...this.#challenges].filter((challenge) => challenge.name === name),
      ];
      const distinct = new Map(records.map((record) => [`${record.type} ${record.value}`, record]));
      return { name, records: [...distinct.values()] };
    });
    this.#nameServers.amend({ statics });
  }
}
