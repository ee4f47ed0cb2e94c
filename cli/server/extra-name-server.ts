import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Following, type SecondaryDns, type TableUpdate } from '../../dns-lb/follow/following.ts';
import { type ZoneSettings, zoneSettingsSchema } from '../../dns-lb/follow/wire.ts';
import { NameServer } from '../../dns-lb/name-server.ts';
import { type DnsTable, tableSchema } from '../../dns-lb/table.ts';
import type { Client } from '../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { DnsListener, Follower } from '../../lib/model/name-servers.ts';
import { isUnspecified, withoutInterface } from '../../lib/support/addresses.ts';
import { unusable } from '../../lib/support/private-text.ts';
import { replaceFile } from '../../lib/support/replace-file.ts';
import type { Entry, Log } from '../log/log.ts';
import { readIfIntact } from '../support/private-file.ts';

export interface ExtraSettings {
  name: string;
  dataDir: string;
  address: string;
  port: number;
  publicAddress?: string;
  hostname?: string;
  /** Which of the orchestrator's zones to serve; its first by default. */
  zone?: string;
}

/** What `edgetide dns` runs: a name server that follows the orchestrators, and stores its last table. */
export class ExtraNameServer implements SecondaryDns {
  readonly run: string = randomUUID();
  readonly #flags: ExtraSettings;
  readonly #log: Log;
  readonly #file: TableFile;
  readonly #listening = Promise.withResolvers<DnsListener>();
  #following: Following | undefined;
  #server: NameServer | undefined;
  #opening: Promise<void> | undefined;
  #settings: ZoneSettings | undefined;
  #savedEpoch: number | undefined;
  /** The lines logged since the state last changed, so that a retry does not log them again. */
  readonly #logged = new Set<string>();

  constructor(settings: ExtraSettings, log: Log) {
    this.#flags = settings;
    this.#log = log;
    this.#file = new TableFile(settings.dataDir, (msg) => this.#fault(msg));
  }

  /** Resolves once the server answers lookups, for which it needs a stored table or an orchestrator. */
  async start(clients: readonly Client[]): Promise<DnsListener> {
    const last = this.#file.read();
    const stored = (this.#flags.zone ?? last?.settings.zone) === last?.settings.zone ? last : undefined;
    if (stored) await this.#listen(stored.settings, stored.table);
    this.#following = new Following(clients, this, stored);
    return this.#listening.promise;
  }

  async close(): Promise<void> {
    await this.#following?.close(async () => {
      await this.#opening?.catch(() => undefined);
      await this.#server?.close();
    });
    await this.#file.close();
  }

  describe(): Follower {
    const listeners = this.#server && this.#settings ? [this.#listener(this.#settings, this.#server.port)] : [];
    return { name: this.#flags.name, kind: 'dns', listeners };
  }

  async apply({ url, epoch, zones, patches, withheld }: TableUpdate): Promise<void> {
    const following = this.#following as Following;
    if (withheld) {
      const msg = `The orchestrator at ${url} knows less than the last table, which is kept until it leads, has services and has heard its hosts.`;
      return this.#logOnce({ level: 'warn', event: 'withheld', url, msg });
    }
    for (const patch of patches) this.#server?.amend(patch);
    const settings = this.#chooseZone(zones);
    const isNew = JSON.stringify(settings) !== JSON.stringify(this.#settings);
    if (!this.#server) {
      this.#opening = this.#listen(settings, following.table());
      await this.#opening.catch(this.#listening.reject);
    } else if (isNew) this.#server.configure({ ...this.#flags, ...settings });
    this.#settings = settings;
    if (isNew || patches.length > 0 || following.epoch !== this.#savedEpoch) {
      this.#savedEpoch = following.epoch;
      this.#file.save(() => ({ epoch: following.epoch, settings, table: following.table() }));
    }
    const msg = `Following the orchestrator at ${url}${epoch === undefined ? ', which is stalled' : ''}.`;
    this.#logOnce({ level: 'info', event: 'following', url, epoch, msg });
  }

  takeCounts(): ReturnType<SecondaryDns['takeCounts']> {
    return { counts: Object.entries(this.#server?.takeCounts() ?? {}), whole: !this.#server?.takeInterrupted() };
  }

  takeRecent(): [string, number][] {
    return Object.entries(this.#server?.takeRecent() ?? {});
  }

  followFailed(errors: unknown[]): void {
    const isPermanent = (error: unknown): boolean =>
      error instanceof EdgetideError && (error.kind === 'unauthorized' || error.kind === 'invalid');
    // A server that has a table never gives up, since answering lookups matters more.
    if (!this.#server && errors.every(isPermanent)) return void this.#listening.reject(errors[0]);
    const meanwhile = this.#server ? 'Answering from the last table.' : 'Waiting for a first table.';
    for (const error of errors)
      this.#logOnce({ level: 'warn', event: 'alone', msg: `${meanwhile} ${messageOf(error)}` });
  }

  /** Keeps the current zone for as long as it is served, whatever the order of the orchestrator's zones. */
  #chooseZone(zones: ZoneSettings[]): ZoneSettings {
    const wanted = this.#flags.zone ?? this.#settings?.zone;
    const chosen = zones.find(({ zone }) => zone === wanted) ?? (this.#flags.zone ? undefined : zones[0]);
    if (chosen) return chosen;
    const remedy = `Give --zone one of ${zones.map(({ zone }) => zone).join(', ')}, or leave it out.`;
    throw new EdgetideError('invalid', `The orchestrator does not serve the zone ${wanted}.`, remedy);
  }

  async #listen(settings: ZoneSettings, table: DnsTable): Promise<void> {
    const { address, port } = this.#flags;
    const server = await NameServer.listen({ ...settings, address, port }, table);
    server.onHeld = (name) => this.#following?.held(name);
    server.onFault = (msg) => this.#fault(msg);
    [this.#server, this.#settings] = [server, settings];
    this.#listening.resolve(this.#listener(settings, server.port));
  }

  #listener({ zone, ttl }: ZoneSettings, port: number): DnsListener {
    const address = this.#flags.publicAddress ?? withoutInterface(this.#flags.address);
    const hostname = this.#flags.hostname ?? (isUnspecified(address) ? undefined : `${this.#flags.name}.ns.${zone}`);
    return { zone, hostname, address, port, ttl };
  }

  #logOnce(entry: Entry): void {
    const line = `${entry.event} ${entry.epoch} ${entry.msg}`;
    if (this.#logged.has(line)) return;
    const isStillAlone = entry.event === 'alone' && [...this.#logged].every((earlier) => earlier.startsWith('alone'));
    if (!isStillAlone) this.#logged.clear();
    this.#logged.add(line);
    this.#log(entry);
  }

  #fault(msg: string): void {
    this.#log({ level: 'warn', event: 'fault', msg });
  }
}

const VERSION = 1;
// The least time between two writes, so that a table that keeps changing does not keep the disk busy.
const PAUSE_MS = 100;
const RETRY_MS = 1000;

const storedSchema = z.object({ epoch: z.int().nonnegative(), settings: zoneSettingsSchema, table: tableSchema });
type StoredTable = z.output<typeof storedSchema>;

/** A name server's last table on disk. It is replaced whole or not at all, and no lookup or patch waits for the disk. */
export class TableFile {
  readonly path: string;
  readonly #onFault: (problem: string) => void;
  #pending: (() => StoredTable) | undefined;
  #writing: Promise<void> | undefined;
  #lastProblem = '';
  #isClosed = false;

  constructor(dataDir: string, onFault: (problem: string) => void) {
    this.path = join(dataDir, 'table.json');
    this.#onFault = onFault;
  }

  read(): StoredTable | undefined {
    const repair = 'It is replaced once an orchestrator answers.';
    return readIfIntact(this.path, { version: VERSION, schema: storedSchema, repair }, this.#onFault);
  }

  save(content: () => StoredTable): void {
    this.#pending = content;
    this.#writing ??= this.#writeAll();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#writing;
  }

  async #writeAll(): Promise<void> {
    for (let content = this.#pending; content; content = this.#pending) {
      this.#pending = undefined;
      const problem = await this.#write(content()).then(
        () => '',
        (error: unknown) => messageOf(unusable(this.path, error)),
      );
      if (problem && problem !== this.#lastProblem) this.#onFault(problem);
      this.#lastProblem = problem;
      if (this.#isClosed) continue;
      if (problem) this.#pending ??= content;
      await sleep(problem ? RETRY_MS : PAUSE_MS);
    }
    this.#writing = undefined;
  }

  async #write(stored: StoredTable): Promise<void> {
    const text = JSON.stringify({ version: VERSION, ...stored });
    // A fixed draft name, so that a crash leaves at most one behind.
    await replaceFile(this.path, text, { mode: 0o600, draft: `${this.path}.new` });
  }
}
