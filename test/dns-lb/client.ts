import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, isIPv6, type Socket } from 'node:net';
import type { TestContext } from 'node:test';
import { Packet } from 'dns2';
import { NameServer } from '../../dns-lb/name-server.ts';
import { DNS_DEFAULTS, type DnsSettings } from '../../dns-lb/settings.ts';
import type { DnsTable } from '../../dns-lb/table.ts';
import { framed, query } from './wire.ts';

export interface Reply extends Packet {
  bytes: Buffer;
  rcode: number;
  /** The header's flag bits, without opcode and response code. */
  flags: number;
  addresses: string[];
}

export interface Served {
  server: NameServer;
  settings: DnsSettings;
  /** Sends each message over UDP and returns the first reply. */
  send(...messages: Buffer[]): Promise<Reply>;
  ask(name: string | string[], type?: number): Promise<Reply>;
  counts(): Record<string, number>;
}

export function tableOf(addresses: Record<string, string[]>, serial = 1): DnsTable {
  const records = Object.entries(addresses).flatMap(([name, list]) =>
    list.map((address) => ({ name, address, weight: 1, site: 'default' })),
  );
  return { serial, names: Object.keys(addresses), records };
}

/** A table in which `name` has nothing ready and is held. */
export function asleep(name: string, starting: string[] = []): DnsTable {
  return { ...tableOf({ [name]: [] }), held: [{ name, starting }] };
}

export function pool(size: number): string[] {
  return Array.from({ length: size }, (_, index) => `192.0.2.${index + 1}`);
}

export async function serve(
  t: Pick<TestContext, 'after'>,
  table: DnsTable,
  changes: Partial<DnsSettings> = {},
): Promise<Served> {
  const settings = { ...DNS_DEFAULTS, port: 0, ...changes };
  const server = await NameServer.listen(settings, table);
  t.after(() => server.close());
  const socket = createSocket(isIPv6(settings.address) ? 'udp6' : 'udp4');
  t.after(() => void socket.close());
  socket.connect(server.port, settings.address);
  await once(socket, 'connect');

  async function send(...messages: Buffer[]): Promise<Reply> {
    for (const message of messages) socket.send(message);
    const [bytes] = await once(socket, 'message', { signal: AbortSignal.timeout(10_000) });
    return decode(bytes);
  }
  const counts = (): Record<string, number> => ({ ...server.takeCounts() });
  return { server, settings, send, ask: (name, type) => send(query(name, type)), counts };
}

export function decode(bytes: Buffer): Reply {
  const packet = Packet.parse(bytes);
  if (packet.errors[0]) throw packet.errors[0];
  const addresses = packet.answers.flatMap(({ address }) => address ?? []);
  return Object.assign(packet, { bytes, rcode: packet.header.rcode, flags: bytes.readUInt16BE(2) & 0x87f0, addresses });
}

export async function connectTcp(t: TestContext, port: number): Promise<Socket> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true });
  t.after(() => void socket.destroy());
  await once(socket, 'connect');
  // The server may reset a connection that it drops.
  return socket.on('error', () => {});
}

export async function nextReply(socket: Socket): Promise<Reply> {
  return decode(await Packet.readStream(socket));
}

export function askTcp(socket: Socket, message: Buffer): Promise<Reply> {
  socket.write(framed(message));
  return nextReply(socket);
}

export function closed(socket: Socket): Promise<unknown> {
  return socket.closed ? Promise.resolve() : new Promise((resolve) => socket.resume().on('close', resolve));
}

export function tally(values: string[]): Map<string, number> {
  return new Map([...Map.groupBy(values, (value) => value)].map(([value, group]) => [value, group.length]));
}
