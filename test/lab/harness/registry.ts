import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';

const PORT = 5000;

/** An image registry on plain HTTP. Resolves to its host:port. */
export async function startRegistry(machine: Machine): Promise<string> {
  const endpoint = `${machine.address}:${PORT}`;
  const config = join(machine.dir, 'registry.yml');
  const storage = { filesystem: { rootdirectory: join(machine.dir, 'registry') } };
  // JSON is also YAML.
  await writeFile(config, JSON.stringify({ version: '0.1', storage, http: { addr: endpoint } }));
  await startDaemon(machine, {
    name: 'registry',
    command: ['docker-registry', 'serve', config],
    isReady: () => isListening(machine, machine.address, PORT),
  });
  return endpoint;
}
