import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Store } from '../../../fleet/state/index.ts';
import { parseService } from '../../../lib/model/service.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { releasedCommand } from '../../support/released.ts';
import type { Size } from './size.ts';

/** A build of Edgetide. */
export interface Version {
  /** The path of its `edgetide` command. */
  command: string;
  openStore(dataDir: string): Store;
}

export const THIS_VERSION: Version = {
  command: packagePath('dist/cli/bin.js'),
  openStore: (dataDir) => new Store(dataDir),
};

/** The last release. It cannot open a newer store, so its own code writes its catalogue. */
export async function releasedVersion(): Promise<Version> {
  const command = await releasedCommand();
  const released = await import(join(command, '../../fleet/store/store.js'));
  return { command, openStore: (dataDir) => new released.Store(dataDir, console.error) };
}

export interface FlowNode {
  id: string;
  type: string;
  z?: string;
  wires?: string[][];
}

/** One of the version's own example flows. Another version's may have nodes that it lacks. */
export function exampleOf({ command }: Version, name: string): FlowNode[] {
  return JSON.parse(readFileSync(join(command, '../../../examples', `${name}.json`), 'utf8'));
}

/** Connections that an instance takes in an interval. */
export const CAPACITY = 20;

/** The service that DNS queries ask for. Its count is fixed, so that they add no instances. */
export const ASKED = 'asked';

/** Writes a new store. The API checks each addition against all the others, so it takes minutes for thousands. */
export async function writeCatalogue(
  dataDir: string,
  size: Size,
  urls: Map<string, string>,
  { openStore }: Version,
): Promise<void> {
  const store = openStore(dataDir);
  const builds = { main: { runtime: 'process', command: ['true'] } };
  const put = (name: string, replicas: object): Promise<unknown> => {
    const service = parseService({ name, port: 80, capacity: CAPACITY, replicas, builds });
    return store.catalogue.putService({ service }, Date.now());
  };
  try {
    for (const [name, url] of urls) {
      await store.catalogue.putHost({ name, url, token: 'a-simulated-agent-takes-any', leaving: false });
    }
    for (let i = 0; i < size.services; i++) await put(`s${i}`, { max: size.each * 2 });
    if (size.queries) await put(ASKED, { min: 4, max: 4 });
  } finally {
    store.close();
  }
}
