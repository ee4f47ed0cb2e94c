import { once } from 'node:events';
import { join } from 'node:path';
import type { DnsSettings } from '../../../dns-lb/settings.ts';
import type { DnsTable } from '../../../dns-lb/table.ts';
import type { Machine } from './machine.ts';

export type Request =
  { settings: DnsSettings; table: DnsTable } | { whenHeld: DnsTable; afterMs: number } | 'takeCounts' | 'limited';

export interface RemoteNameServer {
  address: string;
  port: number;
  setTable(table: DnsTable): Promise<void>;
  /** Sets `table` that long after the next lookup is held, as a fleet that wakes a service would. */
  wakeTo(table: DnsTable, afterMs: number): Promise<void>;
  takeCounts(): Promise<Record<string, number>>;
  limited(): Promise<{ slipped: number; dropped: number }>;
}

/** A `NameServer` in a process of its own, since a test cannot enter a namespace. Make one call at a time. */
export async function startNameServer(
  machine: Machine,
  settings: DnsSettings,
  table: DnsTable,
): Promise<RemoteNameServer> {
  const child = machine.spawn(process.execPath, [join(import.meta.dirname, 'name-server-main.ts')], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const ended = new AbortController();
  child.on('exit', () => ended.abort(new Error('The name server exited. The reason is on standard error.')));
  async function call<Reply>(request: Request): Promise<Reply> {
    child.send(request);
    return (await once(child, 'message', { signal: ended.signal }))[0];
  }
  return {
    address: settings.address,
    port: await call({ settings, table }),
    setTable: (next) => call({ settings, table: next }),
    wakeTo: (whenHeld, afterMs) => call({ whenHeld, afterMs }),
    takeCounts: () => call('takeCounts'),
    limited: () => call('limited'),
  };
}
