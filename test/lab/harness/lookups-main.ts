/** Sends a fixed number of A queries by UDP alone, a few at a time, and prints what came back. */
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { decode } from '../../dns-lb/client.ts';
import { FLAG, query, TYPE } from '../../dns-lb/wire.ts';

const { address, port, names, count, patienceMs } = JSON.parse(process.argv[2]);
const seen = { answered: 0, truncated: 0, failed: 0, silent: 0 };
let sent = 0;

// One client for each name, since a resolver merges queries for the same name that it has in flight.
async function client(name) {
  const socket = createSocket('udp4').on('message', (bytes) => socket.emit(`reply ${bytes.readUInt16BE(0)}`, bytes));
  while (sent < count) {
    const id = sent++;
    socket.send(query(name, TYPE.A, { id, flags: FLAG.RD }), port, address);
    const [bytes] = await once(socket, `reply ${id}`, { signal: AbortSignal.timeout(patienceMs) }).catch(() => []);
    const reply = bytes && decode(bytes);
    if (!reply) seen.silent++;
    else if (reply.flags & FLAG.TC) seen.truncated++;
    else seen[reply.addresses.length > 0 ? 'answered' : 'failed']++;
  }
  socket.close();
}
await Promise.all(names.map(client));
console.log(JSON.stringify(seen));
