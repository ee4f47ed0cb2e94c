import { createHash, randomUUID } from 'node:crypto';
import { messageOf } from '../../lib/model/errors.ts';
import type { KeyPair } from '../../lib/model/front.ts';
import { HTTP_PORT } from '../../lib/model/front.ts';
import type { Front } from '../../lib/model/front-wire.ts';
import { FRONTS_FORMAT, type FrontList } from '../../lib/model/front-wire.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { endsTls, isRedirectedTo, modeOf, modeOfService, type PortMode } from '../../lib/model/port-mode.ts';
import type { FleetParts } from '../control/reconciler.ts';
import type { Certificates } from '../dns/certificates/certificates.ts';
import type { ServiceEntry } from '../state/catalogue.ts';
import { answeringAs } from '../state/revisions.ts';

function sharedPorts(port: number, mode: PortMode): number[] {
  if (mode === 'tcp') return [];
  return isRedirectedTo(port, mode) ? [port, HTTP_PORT] : [port];
}

/** Without its key pair. */
function frontOf(entry: ServiceEntry): Front {
  const { name, hostnames = [], builds } = answeringAs(entry);
  const sides = [entry, entry.rollout?.base].flatMap((side) => side?.service ?? []);
  const ports = new Set(sides.flatMap((side) => sharedPorts(side.port, modeOfService(side))));
  return { service: name, ports: [...ports], hostnames, builds: Object.keys(builds) };
}

/** Those of the services that have any port which these instances could share. */
export function frontsBeside(residents: readonly Instance[], entries: Iterable<ServiceEntry>): Front[] {
  const ports = new Set(residents.flatMap((instance) => sharedPorts(instance.port ?? 0, modeOf(instance))));
  if (ports.size === 0) return [];
  const here = new Set(residents.map(({ service }) => service));
  return [...entries]
    .map(frontOf)
    .filter((front) => here.has(front.service) || front.ports.some((port) => ports.has(port)));
}

// This is how soon a failed delivery is tried again, and a change of zone is noticed.
const LOOK_EVERY_MS = 1000;

/** Keeps each forwarded host's list of fronts up to date: the names on its shared ports, and its services' keys. */
export class Fronts {
  readonly #parts: FleetParts;
  readonly #certificates: Pick<Certificates, 'keyPairOf'>;
  readonly #onFault: (message: string) => void;
  readonly #sender: string = randomUUID();
  readonly #due = new Set<string>();
  readonly #busy = new Set<string>();
  readonly #failing = new Set<string>();
  /** By host, the digest of the list that it has. */
  readonly #delivered = new Map<string, string>();
  readonly #keyPairs = new Map<string, KeyPair | undefined>();
  readonly #timer: NodeJS.Timeout;
  readonly #unsubscribe: () => void;
  #round: NodeJS.Immediate | undefined;
  #zones = '';
  #version = 0;
  #closed = false;

  constructor(
    parts: FleetParts,
    certificates: Pick<Certificates, 'keyPairOf' | 'onChange'>,
    onFault: (message: string) => void,
  ) {
    this.#parts = parts;
    this.#certificates = certificates;
    this.#onFault = onFault;
    this.#unsubscribe = certificates.onChange((service) => {
      this.#keyPairs.delete(service);
      this.#schedule(parts.book.ofService(service).map(({ host }) => host));
    });
    this.#timer = setInterval(() => this.#schedule([...this.#failing]), LOOK_EVERY_MS).unref();
  }

  serviceChanged(service: string): void {
    this.#keyPairs.delete(service);
    this.#schedule(this.#everyHost());
  }

  /** Its agent may be a new one, with nothing. */
  hostChanged(host: string): void {
    this.#delivered.delete(host);
    this.#failing.delete(host);
    this.#schedule([host]);
  }

  instanceChanged(before: Instance | undefined, after: Instance | undefined): void {
    const instance = after ?? before;
    if (instance && !(before && after)) this.#schedule([instance.host]);
  }

  close(): void {
    this.#closed = true;
    this.#unsubscribe();
    clearInterval(this.#timer);
    clearImmediate(this.#round);
  }

  #everyHost(): string[] {
    return [...this.#parts.catalogue.hosts.keys()];
  }

  #schedule(hosts: readonly string[]): void {
    for (const host of hosts) this.#due.add(host);
    if (!this.#closed) this.#round ??= setImmediate(() => this.#runRound());
  }

  #runRound(): void {
    this.#round = undefined;
    const zones = this.#parts.nameServers.zones.join();
    if (zones !== this.#zones) for (const host of this.#everyHost()) this.#due.add(host);
    this.#zones = zones;
    for (const name of this.#due) {
      if (this.#busy.has(name)) continue;
      this.#due.delete(name);
      const host = this.#parts.hosts.get(name);
      if (host?.state === 'up' && host.info?.fronts) void this.#deliver(name);
    }
  }

  #contentFor(host: string): Pick<FrontList, 'zones' | 'fronts'> {
    const { book, catalogue, nameServers } = this.#parts;
    const residents = book.onHost(host);
    const keyed = new Set(residents.flatMap(({ service, mode }) => (endsTls(mode) ? service : [])));
    const fronts = frontsBeside(residents, catalogue.services.values()).map((front) =>
      keyed.has(front.service) ? { ...front, keyPair: this.#keyPairOf(front.service) } : front,
    );
    return { zones: nameServers.zones, fronts };
  }

  #keyPairOf(service: string): KeyPair | undefined {
    if (!this.#keyPairs.has(service)) this.#keyPairs.set(service, this.#certificates.keyPairOf(service));
    return this.#keyPairs.get(service);
  }

  async #deliver(host: string): Promise<void> {
    const { epoch } = this.#parts.leadership;
    if (epoch === undefined) return void this.#failing.delete(host);
    const content = this.#contentFor(host);
    const digest = createHash('sha256').update(JSON.stringify(content)).digest('hex');
    if (this.#delivered.get(host) === digest) return;
    // Noted first, so that a host which comes back meanwhile is sent it again.
    this.#delivered.set(host, digest);
    this.#busy.add(host);
    this.#version += 1;
    try {
      const list = { format: FRONTS_FORMAT, epoch, sender: this.#sender, version: this.#version } as const;
      await this.#parts.hosts.client(host)?.holdFronts({ ...list, ...content });
      this.#failing.delete(host);
    } catch (error) {
      this.#delivered.delete(host);
      const isOurs = !this.#closed && this.#parts.leadership.epoch === epoch;
      const isNews = isOurs && !this.#failing.has(host) && this.#parts.hosts.get(host)?.state === 'up';
      if (isNews) this.#onFault(`${host} has not taken its services’ names and certificates. ${messageOf(error)}`);
      this.#failing.add(host);
    } finally {
      this.#busy.delete(host);
      this.#schedule([]);
    }
  }
}
