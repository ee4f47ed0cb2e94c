import type { DatabaseSync } from 'node:sqlite';
import type { HostAccess } from '../../model/host.ts';
import type { RegistryAccess, ResolvedImage } from '../../model/image.ts';
import type { StaticRecord } from '../../model/record.ts';
import type { Service } from '../../model/service.ts';
import type { Site } from '../../model/site.ts';
import { JsonTable } from '../../support/json-table.ts';
import type { AcmeAccount, CertificateEntry } from '../certificates/vault.ts';
import type { StoredRollout } from '../rollout/steps.ts';
import { SiteMap } from '../sites/site-map.ts';
import { type Shelf, SqliteShelf, type Transact } from './shelf.ts';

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
}

export interface HostEntry extends HostAccess {
  name: string;
  leaving: boolean;
  draining?: boolean;
  /** Its agent ends with this process, so the next one must not expect it or its instances. */
  transient?: boolean;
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
}

/** Sites share the table of targets, under a key that is no topic. An older version passes over it. */
const SITES_KEY = '@sites/1';

export class SqliteCatalogue implements Catalogue {
  readonly services: Map<string, ServiceEntry>;
  readonly hosts: Map<string, HostEntry>;
  readonly registries: Map<string, RegistryAccess>;
  readonly secrets: Map<string, SecretEntry>;
  readonly records: Shelf<StaticRecord[]>;
  readonly certificates: Shelf<CertificateEntry>;
  readonly acmeAccounts: Shelf<AcmeAccount>;
  sites: SiteMap;
  readonly #sites: JsonTable<readonly Site[]>;
  readonly #secrets: JsonTable<SecretEntry>;
  readonly #database: DatabaseSync;
  readonly #registries: JsonTable<RegistryAccess>;
  readonly #services: JsonTable<ServiceEntry>;
  readonly #hosts: JsonTable<HostEntry>;
  readonly #write: Transact;

  constructor(database: DatabaseSync, write: Transact) {
    this.#write = write;
    this.#database = database;
    this.#services = new JsonTable(database, 'services');
    this.#hosts = new JsonTable(database, 'hosts');
    this.#registries = new JsonTable(database, 'registries');
    this.#secrets = new JsonTable(database, 'secrets');
    this.secrets = this.#secrets.all();
    this.registries = this.#registries.all();
    this.services = this.#services.all();
    this.hosts = this.#hosts.all();
    this.records = new SqliteShelf(new JsonTable(database, 'records'), write);
    this.certificates = new SqliteShelf(new JsonTable(database, 'certificates'), write);
    this.acmeAccounts = new SqliteShelf(new JsonTable(database, 'acme_accounts'), write);
    this.#sites = new JsonTable(database, 'targets');
    this.sites = new SiteMap(this.#sites.get(SITES_KEY) ?? []);
  }

  async putSites(sites: readonly Site[]): Promise<void> {
    this.#write(() => this.#sites.set(SITES_KEY, sites));
    this.sites = new SiteMap(sites);
  }

  async putService(
    { service, images, secrets, rollout }: Omit<ServiceEntry, 'revision'>,
    now: number,
  ): Promise<ServiceEntry> {
    const entry = this.#write(() => {
      const added = this.#database
        .prepare(
          `INSERT INTO revisions SELECT :name, coalesce(max(revision), 0) + 1, :now, :definition
           FROM revisions WHERE service = :name RETURNING revision`,
        )
        .get({ name: service.name, now, definition: JSON.stringify(service) });
      const stored = { service, images, secrets, revision: Number(added?.revision), ...(rollout && { rollout }) };
      this.#services.set(service.name, stored);
      return stored;
    });
    this.services.set(service.name, entry);
    return entry;
  }

  async putRollout(name: string, rollout: StoredRollout): Promise<void> {
    const current = this.services.get(name);
    if (!current) return;
    const entry = { ...current, rollout };
    this.services.set(name, entry);
    this.#write(() => this.#services.set(name, entry));
  }

  async deleteService(name: string): Promise<void> {
    this.#write(() => this.#services.delete(name));
    this.services.delete(name);
  }

  async putHost(host: HostEntry): Promise<void> {
    this.#write(() => this.#hosts.set(host.name, host));
    this.hosts.set(host.name, host);
  }

  async deleteHost(name: string): Promise<void> {
    this.#write(() => this.#hosts.delete(name));
    this.hosts.delete(name);
  }

  async putRegistry(name: string, access: RegistryAccess): Promise<void> {
    this.#write(() => this.#registries.set(name, access));
    this.registries.set(name, access);
  }

  async deleteRegistry(name: string): Promise<void> {
    this.#write(() => this.#registries.delete(name));
    this.registries.delete(name);
  }

  async putSecret(name: string, secret: SecretEntry): Promise<void> {
    this.#write(() => this.#secrets.set(name, secret));
    this.secrets.set(name, secret);
  }

  async deleteSecret(name: string): Promise<void> {
    this.#write(() => this.#secrets.delete(name));
    this.secrets.delete(name);
  }
}
