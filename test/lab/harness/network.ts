import type { Machine } from './machine.ts';
import type { Sandbox } from './sandbox.ts';

export interface RoutedMachine extends Machine {
  /** Routed to this machine from every other, and free for a container network. */
  subnet: string;
}

export interface Network {
  core: Machine;
  client: Machine;
  hosts: RoutedMachine[];
}

/** One switch, 10.77.0.0/24, inside the core machine. Nobody has a default route, so nothing can leave. */
export async function buildNetwork(sandbox: Sandbox, hostCount: number): Promise<Network> {
  const core = await sandbox.addMachine('core', '10.77.0.1');
  const client = await sandbox.addMachine('client', '10.77.0.2');
  const hosts: RoutedMachine[] = [];
  for (let number = 1; number <= hostCount; number++) {
    const machine = await sandbox.addMachine(`host${number}`, `10.77.0.${10 + number}`);
    hosts.push({ ...machine, subnet: `10.78.${number}.0/24` });
  }

  const plugged = [client, ...hosts];
  await ip(core, [
    // A bridge otherwise takes the lowest MAC address of its ports, which changes as they come.
    'link add eth0 address 02:00:0a:4d:00:01 type bridge',
    ...plugged.flatMap(({ name, netns }) => [
      `link add to-${name} type veth peer name eth0 netns "${netns}"`,
      `link set to-${name} master eth0 up`,
    ]),
  ]);
  for (const machine of [core, ...plugged]) {
    await ip(machine, [
      `address add ${machine.address}/24 dev eth0`,
      'link set eth0 up',
      ...hosts.filter((host) => host !== machine).map(({ subnet, address }) => `route add ${subnet} via ${address}`),
    ]);
  }
  return { core, client, hosts };
}

async function ip(machine: Machine, commands: string[]): Promise<void> {
  await machine.output('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });
}
