import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import type { Machine } from './machine.ts';

const RELAY = `
  const net = require('node:net');
  const [path, host, port] = process.argv.slice(1);
  net.createServer((near) => {
    const far = net.connect(Number(port), host);
    near.on('error', () => far.destroy()).pipe(far).on('error', () => near.destroy()).pipe(near);
  }).listen(path, () => console.log('listening'));`;

let relays = 0;

/** A loopback port of the test's own that leads to `host:port` as `machine` sees it, by way of a Unix socket. */
export async function reach(machine: Machine, host: string, port: number): Promise<number> {
  const path = join(machine.dir, `relay-${relays++}.sock`);
  await once(machine.spawn(process.execPath, ['-e', RELAY, path, host, String(port)]).stdout, 'data');
  const server = createServer((near) => {
    const far = connect(path);
    near
      .on('error', () => far.destroy())
      .pipe(far)
      .on('error', () => near.destroy())
      .pipe(near);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}
