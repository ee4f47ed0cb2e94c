import type { Instance } from '../model/instance.ts';
import { dnsTable, namesOf } from './dns-table.ts';
import type { FleetParts } from './reconciler.ts';
import { answeringAs } from './rollout/in-force.ts';
import { asServed } from './served.ts';
import type { Weights } from './split/weights.ts';

/** Keeps the name servers in step, by sending them only the services that have changed. */
export class Publisher {
  readonly #parts: FleetParts;
  readonly #weightsOf: (service: string) => Weights | undefined;
  readonly #changed = new Set<string>();
  /** By service, as last sent. */
  readonly #names = new Map<string, string[]>();
  #serial: number = Math.floor(Date.now() / 1000);

  constructor(parts: FleetParts, weightsOf: (service: string) => Weights | undefined) {
    this.#weightsOf = weightsOf;
    this.#parts = parts;
    for (const service of parts.catalogue.services.keys()) this.touch(service);
  }

  served(service: string): Instance[] {
    const { book, hosts } = this.#parts;
    return asServed(book.ofService(service), (host) => hosts.get(host)?.state !== 'unreachable');
  }

  touch(service: string): void {
    this.#changed.add(service);
  }

  publish(): void {
    if (this.#changed.size === 0) return;
    const { catalogue, nameServers } = this.#parts;
    const changed = [...this.#changed];
    this.#changed.clear();
    const before = changed.flatMap((name) => this.#names.get(name) ?? []);
    const services = changed.flatMap((name) => catalogue.services.get(name) ?? []).map(answeringAs);
    for (const name of changed) this.#names.delete(name);
    for (const service of services) this.#names.set(service.name, namesOf(service));
    const table = dnsTable(++this.#serial, services, (name) => this.served(name), this.#weightsOf);
    const kept = new Set(table.names);
    nameServers.amend({ ...table, removed: before.filter((name) => !kept.has(name)) });
  }
}
