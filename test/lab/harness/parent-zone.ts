import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';
import { requirePrograms } from './requirements.ts';
import { startUnbound, type Unbound } from './unbound.ts';

export interface ParentZoneOptions {
  /** Such as example.com, or com. */
  zone: string;
  /** Lines of a zone file: the NS records and the glue of its children. */
  records: string;
  /** Where the recursive resolver runs: on the same machine by default, where port 53 is the parent's. */
  resolverOn?: Machine;
}

/**
 * An authoritative server for a parent zone, on port 53 of the machine's address. Resolves to a recursive resolver
 * that knows only of that server, and so finds the children by their delegation.
 */
export async function startParentZone(machine: Machine, options: ParentZoneOptions): Promise<Unbound> {
  requirePrograms('unbound', 'ss');
  const { zone, records, resolverOn = machine } = options;
  const { address, dir } = machine;
  const [file, config] = [join(dir, 'parent.zone'), join(dir, 'parent.conf')];
  await writeFile(
    file,
    `$ORIGIN ${zone}.\n$TTL 60\n@ SOA parent hostmaster 1 60 60 60 60\n@ NS parent\nparent A ${address}\n${records}\n`,
  );
  await writeFile(
    config,
    `server:
  interface: ${address}@53
  access-control: 0.0.0.0/0 allow_snoop
  so-reuseport: no
  do-ip6: no
  directory: "${dir}"
  chroot: ""
  username: ""
  pidfile: ""
  use-syslog: no
  module-config: "iterator"
  # It never recurses: other names are refused, and these are answered from the file.
  local-zone: "." refuse
  local-zone: "${zone}." transparent
remote-control:
  control-enable: no
auth-zone:
  name: "${zone}."
  zonefile: "${file}"
  for-downstream: yes
  for-upstream: no
`,
  );
  const isReady = (): Promise<boolean> => isListening(machine, address, 53);
  await startDaemon(machine, { name: 'parent-zone', command: ['unbound', '-d', '-c', config], isReady });
  return startUnbound(resolverOn, { zone, server: { address, port: 53 }, port: resolverOn === machine ? 5353 : 53 });
}
