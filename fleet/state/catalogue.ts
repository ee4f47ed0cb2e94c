import { EdgetideError } from '../../lib/model/errors.ts';
import type { ServiceSite } from '../../lib/model/events.ts';
import type { RegistryAccess } from '../../lib/model/image.ts';
import type { StaticRecord } from '../../lib/model/record.ts';
import type { Site } from '../../lib/model/site.ts';
import { quote } from '../../lib/model/validate.ts';
import type { JsonTable } from '../../lib/support/json-table.ts';
import { referenceOf } from '../../repository/reference.ts';
import type {
  AcmeAccount,
  CertificateEntry,
  HostEntry,
  SecretEntry,
  ServiceEntry,
  StoredRollout,
  VolumeRecord,
} from './entries.ts';
import type { Events, ServiceChange } from './events.ts';
import { SiteMap } from './site-map.ts';
import { type Change, type Kind, type SharedTables, SITES_KEY } from './store/shared-tables.ts';

/** The entries of one kind, by key. Reads come from memory, and a write resolves once it is stored. */
export interface Table<Value> extends ReadonlyMap<string, Value> {
  put(key: string, value: Value): Promise<void>;
  /** Stores all of them or none. */
  putAll(entries: ReadonlyMap<string, Value>): Promise<void>;
  remove(key: string): Promise<void>;
}

interface Storage {
  readonly shared: SharedTables;
  readonly services: JsonTable<ServiceEntry>;
  record(write: () => void): void;
  commit(): void;
  writeShared(changes: readonly Change[], onStored: () => void): Promise<void>;
}

/** What the owner has asked for. Every change to it is an event. */
export class Catalogue {
  readonly services: Table<ServiceEntry>;
  readonly hosts: Table<HostEntry>;
  /** By host and port. */
  readonly registries: Table<RegistryAccess>;
  readonly secrets: Table<SecretEntry>;
  /** By whole name. */
  readonly records: Table<StaticRecord[]>;
  readonly certificates: Table<CertificateEntry>;
  readonly acmeAccounts: Table<AcmeAccount>;
  /** By service. */
  readonly volumes: Table<VolumeRecord>;
  sites: SiteMap;

  readonly #store: Storage;
  readonly #events: Events;
  readonly #byKind = new Map<Kind, Map<string, unknown>>();

  constructor(store: Storage, events: Events) {
    this.#store = store;
    this.#events = events;
    this.services = this.#open('services');
    this.hosts = this.#open('hosts');
    this.registries = this.#open('registries');
    this.secrets = this.#open('secrets');
    this.records = this.#open('records');
    this.certificates = this.#open('certificates');
    this.acmeAccounts = this.#open('acme_accounts');
    this.volumes = this.#open('volumes');
    this.sites = new SiteMap(store.shared.all<Site[]>('sites').get(SITES_KEY) ?? []);
  }

  /** Refuses a name that no service has. */
  service(name: string): ServiceEntry {
    const entry = this.services.get(name);
    if (entry) return entry;
    throw new EdgetideError('not-found', `There is no service ${quote(name)}.`, 'List them with `edgetide status`.');
  }

  /** Refuses a service or a site that does not exist. */
  serviceAt(name: string, site: string): ServiceSite {
    return { service: this.service(name).service.name, site: this.sites.named(site) };
  }

  putHost(host: HostEntry): Promise<void> {
    return this.hosts.put(host.name, host);
  }

  putSites(sites: readonly Site[]): Promise<void> {
    return this.#write([{ kind: 'sites', key: SITES_KEY, value: sites }]);
  }

  /** Stores the service under its next revision number. */
  async putService(
    { service, images, secrets, rollout }: Omit<ServiceEntry, 'revision'>,
    now: number,
  ): Promise<ServiceEntry> {
    const revision = this.#store.shared.newestRevision(service.name) + 1;
    const entry = { service, images, secrets, revision, ...(rollout && { rollout }) };
    await this.#write([
      { kind: 'services', key: service.name, value: entry },
      { kind: 'revisions', key: service.name, value: { revision, time: now } },
    ]);
    return entry;
  }

  /** Changes a rollout without a new revision. The change takes effect at once, even if it cannot be stored. */
  putRollout(entry: ServiceEntry, rollout: StoredRollout): void {
    const [key, value] = [entry.service.name, { ...entry, rollout }];
    this.#store.record(() => this.#store.services.set(key, value));
    this.#store.commit();
    this.adopt([{ kind: 'services', key, value }]);
  }

  /** Takes into memory what has been stored already. Kinds that are not the catalogue's are passed over. */
  adopt(changes: readonly Change[]): void {
    // Events wait for the last change, so that no listener meets a service without its secret.
    const replaced = changes.map((change) => this.#replace(change));
    for (const [at, change] of changes.entries()) this.#emitChange(change, replaced[at]);
    const names = changes.filter(({ kind }) => kind === 'records').map(({ key }) => key);
    if (names.length > 0) this.#events.emit('records', names);
  }

  /** Returns the value that was there. */
  #replace({ kind, key, value }: Change): unknown {
    const table = this.#byKind.get(kind);
    const previous = kind === 'sites' ? this.sites : table?.get(key);
    if (kind === 'sites') this.sites = new SiteMap((value ?? []) as Site[]);
    else if (value === undefined) table?.delete(key);
    else table?.set(key, value);
    return previous;
  }

  #emitChange({ kind, key, value }: Change, previous: unknown): void {
    if (kind === 'sites') this.#events.emit('sites', previous as SiteMap);
    if (kind === 'hosts') this.#events.emit('hostEntry', key, previous as HostEntry | undefined);
    if (kind === 'registries') this.#events.emit('registries');
    if (kind === 'secrets' || kind === 'certificates') this.#events.emit('secrets');
    if (kind === 'volumes') this.#events.emit('volumes', key);
    if (kind !== 'services') return;
    const change = { name: key, entry: value, previous } as ServiceChange;
    if (change.entry?.revision !== change.previous?.revision) this.#events.emit('service', change);
    else this.#events.emit('rollout', key, change.previous?.rollout);
  }

  #write(changes: readonly Change[]): Promise<void> {
    return this.#store.writeShared(changes, () => this.adopt(changes));
  }

  #open<Value>(kind: Kind): Table<Value> {
    const entries = this.#store.shared.all<Value>(kind);
    this.#byKind.set(kind, entries);
    const writes: Omit<Table<Value>, keyof ReadonlyMap<string, Value>> = {
      put: (key, value) => this.#write([{ kind, key, value }]),
      putAll: (all) => this.#write([...all].map(([key, value]) => ({ kind, key, value }))),
      remove: (key) => this.#write([{ kind, key }]),
    };
    return Object.assign(entries, writes);
  }
}

/** The stored login for the image's registry. */
export function accessTo(image: string, registries: ReadonlyMap<string, RegistryAccess>): RegistryAccess | undefined {
  return registries.get(referenceOf(image)?.registry ?? '');
}
