import type { HostAccess } from '../../lib/model/host.ts';
import type { RegistryAccess, ResolvedImage } from '../../lib/model/image.ts';
import type { StaticRecord } from '../../lib/model/record.ts';
import type { Service } from '../../lib/model/service.ts';
import type { Site } from '../../lib/model/site.ts';
import type { AcmeAccount, CertificateEntry } from '../dns/certificates/vault.ts';
import type { StoredRollout } from '../control/rollout/steps.ts';
import { SiteMap } from './site-map.ts';
import type { VolumeRecord } from './volumes.ts';
import type { Change, Kind } from './store/mirror.ts';
import { SITES_KEY } from './store/shared-tables.ts';
import { type Shelf, shelfOf } from './store/shelf.ts';
import type { Store } from './store/store.ts';

export interface ServiceEntry {
  service: Service;
  revision: number;
  /** By build: what its tag meant when the service was applied. */
  images?: Record<string, ResolvedImage>;
  /** The version of each secret that it names. */
  secrets?: Record<string, string>;
  rollout?: StoredRollout;
}

export interface SecretEntry {
  base64: string;
  version: string;
  changedAt: number;
  /** By version, the earlier values that a revision in use was made with. */
  earlier?: Record<string, string>;
}

export interface HostEntry extends HostAccess {
  name: string;
  leaving: boolean;
  draining?: boolean;
  /** Its agent ends with this process, so the next one must not expect it or its instances. */
  transient?: boolean;
  /** After a restore, the instances that are not removed until the owner agrees. It is `except` until the host reports. */
  spared?: { except: string[] } | { only: string[] };
}

/** What the owner asked for. Reads come from memory; writes are asynchronous, so that it can live elsewhere. */
export interface Catalogue {
  readonly services: ReadonlyMap<string, ServiceEntry>;
  readonly hosts: ReadonlyMap<string, HostEntry>;
  /** By host and port. */
  readonly registries: ReadonlyMap<string, RegistryAccess>;
  readonly secrets: ReadonlyMap<string, SecretEntry>;
  /** By whole name. */
  readonly records: Shelf<StaticRecord[]>;
  readonly certificates: Shelf<CertificateEntry>;
  readonly acmeAccounts: Shelf<AcmeAccount>;
  /** By service. */
  readonly volumes: Shelf<VolumeRecord>;
  readonly sites: SiteMap;
  putSites(sites: readonly Site[]): Promise<void>;
  putService(entry: Omit<ServiceEntry, 'revision'>, now: number): Promise<ServiceEntry>;
  /** Makes no revision. It takes effect at once, even if it cannot be stored. */
  putRollout(name: string, rollout: StoredRollout): Promise<void>;
  deleteService(name: string): Promise<void>;
  putHost(host: HostEntry): Promise<void>;
  deleteHost(name: string): Promise<void>;
  putRegistry(name: string, access: RegistryAccess): Promise<void>;
  deleteRegistry(name: string): Promise<void>;
  putSecret(name: string, secret: SecretEntry): Promise<void>;
  deleteSecret(name: string): Promise<void>;
  /** Takes into memory what has been stored already. Kinds that are not the catalogue's are passed over. */
  adopt(changes: readonly Change[]): void;
  /** As `Store.inTurn`. */
  inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result>;
}

type Keeper = Pick<Store, 'shared' | 'write' | 'writeSoon' | 'inTurn'>;

export class StoredCatalogue implements Catalogue {
  readonly services: Map<string, ServiceEntry>;
  readonly hosts: Map<string, HostEntry>;
  readonly registries: Map<string, RegistryAccess>;
  readonly secrets: Map<string, SecretEntry>;
  readonly records: Shelf<StaticRecord[]>;
  readonly certificates: Shelf<CertificateEntry>;
  readonly acmeAccounts: Shelf<AcmeAccount>;
  readonly volumes: Shelf<VolumeRecord>;
  sites: SiteMap;
  readonly #store: Keeper;
  readonly #byKind = new Map<Kind, Map<string, unknown>>();

  constructor(store: Keeper) {
    this.#store = store;
    const write = (changes: Change[]): Promise<void> => this.#write(changes);
    this.services = this.#load('services');
    this.hosts = this.#load('hosts');
    this.registries = this.#load('registries');
    this.secrets = this.#load('secrets');
    this.records = shelfOf('records', this.#load<StaticRecord[]>('records'), write);
    this.certificates = shelfOf('certificates', this.#load<CertificateEntry>('certificates'), write);
    this.acmeAccounts = shelfOf('acme_accounts', this.#load<AcmeAccount>('acme_accounts'), write);
    this.volumes = shelfOf('volumes', this.#load<VolumeRecord>('volumes'), write);
    this.sites = new SiteMap(store.shared.all<Site[]>('sites').get(SITES_KEY) ?? []);
  }

  putSites(sites: readonly Site[]): Promise<void> {
    return this.#write([{ kind: 'sites', key: SITES_KEY, value: sites }]);
  }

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

  async putRollout(name: string, rollout: StoredRollout): Promise<void> {
    const current = this.services.get(name);
    if (!current) return;
    const value = { ...current, rollout };
    this.services.set(name, value);
    this.#store.writeSoon({ kind: 'services', key: name, value });
  }

  deleteService(name: string): Promise<void> {
    return this.#write([{ kind: 'services', key: name }]);
  }

  putHost(host: HostEntry): Promise<void> {
    return this.#write([{ kind: 'hosts', key: host.name, value: host }]);
  }

  deleteHost(name: string): Promise<void> {
    return this.#write([{ kind: 'hosts', key: name }]);
  }

  putRegistry(name: string, access: RegistryAccess): Promise<void> {
    return this.#write([{ kind: 'registries', key: name, value: access }]);
  }

  deleteRegistry(name: string): Promise<void> {
    return this.#write([{ kind: 'registries', key: name }]);
  }

  putSecret(name: string, secret: SecretEntry): Promise<void> {
    return this.#write([{ kind: 'secrets', key: name, value: secret }]);
  }

  deleteSecret(name: string): Promise<void> {
    return this.#write([{ kind: 'secrets', key: name }]);
  }

  adopt(changes: readonly Change[]): void {
    for (const { kind, key, value } of changes) {
      if (kind === 'sites') this.sites = new SiteMap((value ?? []) as Site[]);
      else if (value === undefined) this.#byKind.get(kind)?.delete(key);
      else this.#byKind.get(kind)?.set(key, value);
    }
  }

  inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    return this.#store.inTurn(command);
  }

  #write(changes: readonly Change[]): Promise<void> {
    return this.#store.write(changes, () => this.adopt(changes));
  }

  #load<Value>(kind: Kind): Map<string, Value> {
    const all = this.#store.shared.all<Value>(kind);
    this.#byKind.set(kind, all);
    return all;
  }
}
