import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { hasExited } from './command.ts';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';
import { requirePrograms } from './requirements.ts';
import { certificateFor } from './secure-registry.ts';

export interface PebbleOptions {
  /** The `address:port` of the name server that it asks for the challenges. */
  dns: string;
  /** It takes this port and the next. */
  port?: number;
  /** How long its certificates last. */
  lifeSeconds?: number;
  /** The percentage of good nonces that it rejects. */
  nonceRejection?: number;
  /** Whether it gives accounts only to those who have `eab`. */
  needsEab?: boolean;
}

export interface Pebble {
  directory: string;
  /** What its own API is trusted by. */
  caFile: string;
  /** What its certificates are trusted by, for `curl --cacert`. Each start makes a new root, and adds it here. */
  rootFile: string;
  /** For `edgetide start`. */
  flags: string[];
  eab: { id: string; key: string };
  stop(): Promise<void>;
  /** It has forgotten every account and order. */
  start(changes?: Partial<Omit<PebbleOptions, 'port'>>): Promise<void>;
}

/** An ACME certificate authority that really validates. */
export async function startPebble(machine: Machine, options: PebbleOptions): Promise<Pebble> {
  requirePrograms('pebble', 'curl', 'ss');
  const { address } = machine;
  const { port = 14_000 } = options;
  const path = (name: string): string => join(machine.dir, `pebble-${port}`, name);
  const [directory, caFile, rootFile] = [`https://${address}:${port}/dir`, path('api.pem'), path('roots.pem')];
  const eab = { id: 'lab', key: randomBytes(32).toString('base64url') };
  const { cert, key } = await certificateFor(address);
  await mkdir(path(''), { recursive: true });
  await writeFile(caFile, cert);
  await writeFile(path('api.key'), key);

  let daemon: ChildProcess | undefined;
  const stop = async (): Promise<void> => {
    if (!daemon || hasExited(daemon)) return;
    daemon.kill('SIGKILL');
    await once(daemon, 'exit');
  };
  const start: Pebble['start'] = async (changes) => {
    await stop();
    const { dns, lifeSeconds = 90 * 86_400, nonceRejection = 0, needsEab = false } = { ...options, ...changes };
    const pebble = {
      listenAddress: `${address}:${port}`,
      managementListenAddress: `${address}:${port + 1}`,
      certificate: caFile,
      privateKey: path('api.key'),
      certificateValidityPeriod: lifeSeconds,
      externalAccountBindingRequired: needsEab,
      externalAccountMACKeys: { [eab.id]: eab.key },
    };
    await writeFile(path('config.json'), JSON.stringify({ pebble }));
    const env = ['PEBBLE_VA_NOSLEEP=1', 'PEBBLE_AUTHZREUSE=0', `PEBBLE_WFE_NONCEREJECT=${nonceRejection}`];
    daemon = await startDaemon(machine, {
      name: `pebble-${port}`,
      command: [...env, 'pebble', '-config', path('config.json'), '-dnsserver', dns],
      isReady: async () => (await isListening(machine, address, port)) && isListening(machine, address, port + 1),
    });
    const url = `https://${address}:${port + 1}/roots/0`;
    const root = await machine.output('curl', ['-fsS', '--noproxy', '*', '--cacert', caFile, url]);
    await writeFile(rootFile, `${root}\n`, { flag: 'a' });
  };
  await start();
  const flags = ['--acme-agree', '--acme-directory', directory, '--acme-ca', caFile];
  return { directory, caFile, rootFile, flags, eab, stop, start };
}
