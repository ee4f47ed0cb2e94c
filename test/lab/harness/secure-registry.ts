import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { hash } from 'bcryptjs';
import { generate } from 'selfsigned';
import { hasExited } from './command.ts';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';
import { requirePrograms } from './requirements.ts';

const PORT = 5443;

export interface SecureRegistry {
  /** address:port */
  host: string;
  username: string;
  password: string;
  /** Its certificate, which is its own authority. It is ca.crt, alone in a folder, as Docker's certs.d has it. */
  caFile: string;
  storage: string;
  stop(): Promise<void>;
  start(): Promise<void>;
}

/** A self-signed certificate for an IP address. */
export async function certificateFor(address: string): Promise<{ cert: string; key: string }> {
  const made = await generate([{ name: 'commonName', value: 'Edgetide lab' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 86_400_000),
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: [{ type: 7, ip: address }] },
    ],
  });
  return { cert: made.cert, key: made.private };
}

export function secureRegistryOn({ address, dir }: Machine): Pick<SecureRegistry, 'host' | 'caFile'> {
  return { host: `${address}:${PORT}`, caFile: join(dir, 'secure-registry/certs/ca.crt') };
}

/** An image registry with TLS and a password. It can run beside the plain one. */
export async function startSecureRegistry(machine: Machine): Promise<SecureRegistry> {
  requirePrograms('docker-registry', 'ss');
  const path = (name: string): string => join(machine.dir, 'secure-registry', name);
  const { host, caFile } = secureRegistryOn(machine);
  const [username, password, storage] = ['edge', randomBytes(12).toString('hex'), path('storage')];
  const { cert, key } = await certificateFor(machine.address);
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: storage } },
    http: { addr: host, tls: { certificate: caFile, key: path('key.pem') } },
    auth: { htpasswd: { realm: 'lab', path: path('htpasswd') } },
  };
  await mkdir(path('certs'), { recursive: true });
  await writeFile(caFile, cert);
  await writeFile(path('key.pem'), key);
  // The lowest cost, since the registry hashes the password on every request.
  await writeFile(path('htpasswd'), `${username}:${await hash(password, 4)}\n`);
  await writeFile(path('config.yml'), JSON.stringify(config));

  let daemon: ChildProcess | undefined;
  const start = async (): Promise<void> => {
    if (daemon && !hasExited(daemon)) return;
    daemon = await startDaemon(machine, {
      name: 'secure-registry',
      command: ['docker-registry', 'serve', path('config.yml')],
      isReady: () => isListening(machine, machine.address, PORT),
    });
  };
  const stop = async (): Promise<void> => {
    if (!daemon || hasExited(daemon)) return;
    daemon.kill('SIGKILL');
    await once(daemon, 'exit');
  };
  await start();
  return { host, username, password, caFile, storage, stop, start };
}
