import type { Lab, Machine } from '../../lab/harness/lab.ts';

export type Switch = Pick<Lab, 'core' | 'client' | 'dir'> & { hosts: (Machine & Place)[] };

export interface Place {
  address: string;
  /** Routed to this host from every other machine. Its first address is on the host's bridge, edgetide0. */
  subnet: string;
}

export const PLACES = {
  xen: { address: '10.77.0.201', subnet: '10.78.201.0/24' },
  qemu: { address: '10.77.0.202', subnet: '10.78.202.0/24' },
};

export async function routeTo(lab: Switch, { address, subnet }: Place): Promise<void> {
  for (const machine of [lab.core, lab.client, ...lab.hosts]) await ip(machine, [`route add ${subnet} via ${address}`]);
}

/** The `ip` commands for a host whose eth0 is on the lab's switch. */
export function hostNetwork(lab: Switch, place: Place): string[] {
  const others = [...lab.hosts, ...Object.values(PLACES)].filter(({ address }) => address !== place.address);
  return [
    'link set lo up',
    `address add ${place.address}/24 dev eth0`,
    'link set eth0 up',
    // A bridge otherwise takes the lowest MAC address of its ports, which changes as they come.
    'link add edgetide0 address 02:00:0a:4e:00:01 type bridge',
    `address add ${place.subnet.replace('.0/', '.1/')} dev edgetide0`,
    'link set edgetide0 up',
    ...others.map(({ subnet, address }) => `route add ${subnet} via ${address}`),
  ];
}

export async function ip(machine: Machine, commands: string[]): Promise<void> {
  await machine.output('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });
}
