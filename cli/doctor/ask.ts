import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import { Packet } from 'dns2';
import { EDNS_UDP_BYTES, type Transport } from '../../dns-lb/write-reply.ts';

const DNS_PORT = 53;
const LIMIT_MS = 3000;
const RESEND_MS = 1000;

/** Asks a server on port 53 what it knows itself. Node's resolver shows neither referrals nor flags. */
export async function ask(address: string, name: string, type: number, transport: Transport): Promise<Packet> {
  const query = new Packet();
  query.header.id = randomInt(2 ** 16);
  query.questions = [new Packet.Question(name, type, Packet.CLASS.IN)];
  query.additionals = [Packet.Resource.EDNS([], { udpPayloadSize: EDNS_UDP_BYTES })];
  const exchange = transport === 'udp' ? overUdp : overTcp;
  const ended = new AbortController();
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => late.reject(new Error(`no reply in ${LIMIT_MS / 1000} s`)), LIMIT_MS);
  try {
    const reply = Packet.parse(await Promise.race([exchange(address, query.toBuffer(), ended.signal), late.promise]));
    return reply.header.tc && transport === 'udp' ? await ask(address, name, type, 'tcp') : reply;
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}

function overUdp(address: string, query: Buffer, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const socket = createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', signal });
    socket.on('error', reject);
    socket.on('message', (reply) => reply.subarray(0, 2).equals(query.subarray(0, 2)) && resolve(reply));
    socket.on('connect', () => {
      const timer = setInterval(() => socket.send(query), RESEND_MS);
      signal.addEventListener('abort', () => clearInterval(timer));
      socket.send(query);
    });
    socket.connect(DNS_PORT, address);
  });
}

function overTcp(host: string, query: Buffer, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const socket = connect({ host, port: DNS_PORT, signal });
    socket.on('error', reject);
    socket.write(Buffer.concat([Buffer.of(query.length >> 8, query.length & 0xff), query]));
    Packet.readStream(socket).then(resolve, reject);
  });
}
