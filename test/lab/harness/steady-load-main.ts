// Sends clients at a steady rate from inside a lab machine, and prints how each fared as a line of JSON.
import { Resolver } from 'node:dns/promises';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { sendRequest } from '../../../lib/support/http-request.ts';

const { nameServer, name, perSecond, seconds } = JSON.parse(process.argv[2]);

async function visit() {
  const client = { began: Date.now() };
  try {
    const resolver = new Resolver({ timeout: 5000, tries: 1 });
    resolver.setServers([`${nameServer.address}:${nameServer.port}`]);
    [client.address] = await resolver.resolve4(name);
    const response = await sendRequest(new URL(`http://${client.address}/`), { signal: AbortSignal.timeout(10_000) });
    await finished(response.resume());
    if (response.statusCode !== 200) client.failure = `status ${response.statusCode}`;
  } catch (error) {
    client.failure = error.code ?? error.message;
  }
  console.log(JSON.stringify({ ...client, ended: Date.now() }));
}

const began = performance.now();
for (let sent = 0; sent < perSecond * seconds; sent++) {
  await sleep(Math.max(began + (sent * 1000) / perSecond - performance.now(), 0));
  void visit();
}
