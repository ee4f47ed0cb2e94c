import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { NameServer } from '../../../dns-lb/name-server.ts';
import type { Destination } from '../visit.ts';

const ADDRESS = '127.0.0.1';

/** A name server and a web server on loopback, so that warming up adds nothing to a real service's demand. */
export async function withPracticeTarget(use: (destination: Destination) => Promise<unknown>): Promise<void> {
  const records = [{ name: 'web', address: ADDRESS, weight: 1, site: 'default' }];
  const settings = { zone: 'practice.test', address: ADDRESS, port: 0, ttl: 0 };
  const names = await NameServer.listen(settings, { serial: 1, names: ['web'], records });
  const body = Buffer.alloc(100_000);
  const web = createServer((_, response) => response.end(body));
  try {
    await once(web.listen(0, ADDRESS), 'listening');
    const { port } = web.address() as AddressInfo;
    await use({ nameServer: { address: ADDRESS, port: names.port }, name: 'web.practice.test', port, path: '/' });
  } finally {
    web.close();
    await names.close();
  }
}
