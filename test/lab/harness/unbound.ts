import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { hasExited } from './command.ts';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';
import { requirePrograms } from './requirements.ts';

export interface Endpoint {
  address: string;
  port: number;
}

export interface UnboundOptions {
  zone: string;
  /** The zone's authoritative server, or several. */
  server: Endpoint | Endpoint[];
  /** On the machine's address; 53 by default. */
  port?: number;
  /** Believe an NXDOMAIN or an error for a shortened name, instead of retrying with the whole name. */
  strict?: boolean;
}

export interface Unbound extends Endpoint {
  close(): Promise<void>;
}

/** A caching resolver that minimises names, resolves one zone and refuses all others. */
export async function startUnbound(machine: Machine, options: UnboundOptions): Promise<Unbound> {
  requirePrograms('unbound', 'ss');
  const { address } = machine;
  const { port = 53 } = options;
  const name = `unbound-${port}`;
  const path = join(machine.dir, `${name}.conf`);
  await writeFile(path, config({ address, port }, machine.dir, options));
  const child = await startDaemon(machine, {
    name,
    command: ['unbound', '-d', '-c', path],
    isReady: () => isListening(machine, address, port),
  });
  return {
    address,
    port,
    async close() {
      if (hasExited(child)) return;
      child.kill();
      await once(child, 'exit');
    },
  };
}

function config({ address, port }: Endpoint, dir: string, { zone, server, strict }: UnboundOptions): string {
  const stubs = [server].flat().map((stub) => `  stub-addr: ${stub.address}@${stub.port}`);
  return `server:
  interface: ${address}@${port}
  access-control: 0.0.0.0/0 allow
  so-reuseport: no
  do-ip6: no
  directory: "${dir}"
  chroot: ""
  username: ""
  pidfile: ""
  use-syslog: no
  # No validator, and so no trust anchor to keep up to date.
  module-config: "iterator"
  qname-minimisation: yes
  qname-minimisation-strict: ${strict ? 'yes' : 'no'}
  do-not-query-localhost: no
  # Other names are refused before the root servers come into it.
  local-zone: "." refuse
  # More specific than that, and than Unbound's own empty zone for "test.".
  local-zone: "${zone}." transparent
remote-control:
  control-enable: no
stub-zone:
  name: "${zone}."
${stubs.join('\n')}
`;
}
