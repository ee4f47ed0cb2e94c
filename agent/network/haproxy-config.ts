import { FULL_WEIGHT } from '../../model/instance.ts';
import { hostAndPort } from '../../support/addresses.ts';

/** The one proxy in each process. */
export const PROXY = 'service';
const NOBODY = 65_534;

/** An instance behind HAProxy. Its ID is a DNS label and its address an IP address, so neither needs quoting. */
export interface Server {
  id: string;
  address: string;
  port: number;
  /** Otherwise it only keeps the connections that it has. */
  takesNew: boolean;
  weight?: number;
}

export interface Frontend {
  /** `::` is every address of both families. */
  address: string;
  port: number;
}

export function socketName(port: number): string {
  return `${port}.sock`;
}

export function serverSettings({ address, port, weight = FULL_WEIGHT }: Server): string {
  return `${address.includes(':') ? `ipv6@${address}:${port}` : hostAndPort(address, port)} weight ${weight}`;
}

/** All of the configuration but its servers, which follow it. */
export function proxyConfig({ address, port }: Frontend, asRoot: boolean): string {
  const lines = [
    'global',
    `  stats socket unix@${socketName(port)} mode 600 level admin expose-fd listeners`,
    // Otherwise it would share the port, in silence, with another program that allows that.
    '  noreuseport',
    ...(asRoot ? [`  uid ${NOBODY}`, `  gid ${NOBODY}`] : []),
    `listen ${PROXY}`,
    '  mode tcp',
    `  bind ${address.includes(':') ? 'ipv6' : 'ipv4'}@${address}:${port}${address === '::' ? ' v4v6' : ''}`,
    '  balance roundrobin',
    // A client whose turn falls on an instance that has just died is passed to the next.
    '  retries 3',
    '  option redispatch 1',
    '  timeout connect 2s',
    '  timeout client 1h',
    '  timeout server 1h',
    '  timeout client-fin 2m',
    '  option clitcpka',
  ];
  return `${lines.join('\n')}\n`;
}

export function serverLines(servers: readonly Server[]): string {
  return servers
    .map((server) => `  server ${server.id} ${serverSettings(server)}${server.takesNew ? '' : ' disabled'}\n`)
    .join('');
}
