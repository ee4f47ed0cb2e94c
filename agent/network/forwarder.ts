import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { EdgetideError, messageOf } from '../../model/errors.ts';
import { publicPortOf } from '../../model/instance.ts';
import { Repeater } from '../../support/repeater.ts';
import type { ConnectionCounter, ConnectionReading } from '../connections/counter.ts';
import type { InstanceRecord } from '../lifecycle.ts';
import { type ForwardedPort, forwardedPorts } from './forwarded-ports.ts';
import { Haproxy } from './haproxy.ts';
import { bindAddressFor } from './settings.ts';

// This is also how soon a killed HAProxy is started again.
const CHECK_EVERY_MS = 1000;

function portsIn(folder: string): number[] {
  return readdirSync(folder).flatMap((name) => (/^\d+\.cfg$/.test(name) ? parseInt(name, 10) : []));
}

/** For an agent that comes back routed. */
export async function stopForwarding(folder: string): Promise<void> {
  for (const port of existsSync(folder) ? portsIn(folder) : []) await new Haproxy(folder, port).stop();
}

export interface Forwarding {
  folder: string;
  advertise: string;
  warn(message: string): void;
}

/** Keeps HAProxy in step with the instances, on a host whose clients all come to one address. */
export class Forwarder implements ConnectionCounter {
  readonly advertise: string;
  readonly #settings: Forwarding;
  readonly #repeater = new Repeater(
    () => this.#bringInStep(),
    () => CHECK_EVERY_MS,
  );
  readonly #admitted = new Set<string>();
  readonly #faults = new Map<number, unknown>();
  #ports = new Map<number, ForwardedPort>();
  /** Those that may have a process. */
  readonly #running: Set<number>;
  readonly #bindAddress: string;
  #records: (() => InstanceRecord[]) | undefined;

  constructor(settings: Forwarding) {
    this.advertise = settings.advertise;
    this.#settings = settings;
    mkdirSync(settings.folder, { recursive: true, mode: 0o700 });
    this.#bindAddress = bindAddressFor(settings.advertise);
    this.#running = new Set(portsIn(settings.folder));
  }

  /** Until the agent knows all its instances, whatever was being forwarded is left as it is. */
  start(records: () => InstanceRecord[]): void {
    this.#records = records;
    void this.#repeater.runSoon();
  }

  /** Resolves once clients of this host can reach the instance, so that DNS may name the host for it. */
  async admit({ id, spec }: InstanceRecord): Promise<void> {
    this.#admitted.add(id);
    await this.#repeater.runSoon();
    const port = publicPortOf(spec);
    const holder = this.#ports.get(port)?.service ?? spec.service;
    if (holder !== spec.service) {
      throw new EdgetideError('conflict', `This host forwards port ${port} to ${holder}.`, 'Give each its own port.');
    }
    if (this.#faults.has(port)) throw this.#faults.get(port);
  }

  stageChanged(id: string): void {
    this.#admitted.delete(id);
    void this.#repeater.runSoon();
  }

  weightChanged(): void {
    void this.#repeater.runSoon();
  }

  async countConnections(): Promise<Map<string, ConnectionReading>> {
    const stats = await Promise.all(
      [...this.#ports.keys()].map((port) =>
        this.#proxy(port)
          .stats()
          .catch(() => []),
      ),
    );
    return new Map(stats.flatMap((servers) => [...(servers ?? [])]));
  }

  /** What still has instances goes on forwarding. */
  close(): Promise<void> {
    return this.#repeater.stop();
  }

  #proxy(port: number): Haproxy {
    return new Haproxy(this.#settings.folder, port);
  }

  async #bringInStep(): Promise<void> {
    if (!this.#records) return;
    this.#ports = forwardedPorts(this.#records(), this.#admitted);
    for (const port of this.#ports.keys()) this.#running.add(port);
    await Promise.all([...this.#running].map((port) => this.#bringPortInStep(port)));
  }

  async #bringPortInStep(port: number): Promise<void> {
    const servers = this.#ports.get(port)?.servers;
    try {
      await (servers ? this.#proxy(port).serve(this.#bindAddress, servers) : this.#proxy(port).stop());
      if (!servers) this.#running.delete(port);
      this.#faults.delete(port);
    } catch (error) {
      if (!this.#faults.has(port)) this.#settings.warn(`Port ${port} is not forwarded: ${messageOf(error)}`);
      this.#faults.set(port, error);
    }
  }
}
