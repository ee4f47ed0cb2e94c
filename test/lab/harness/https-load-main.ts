// Asks one address for a page until SIGTERM: on new connections, on one that is kept alive, and by HTTP/2.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { Agent, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const { address, name, rootFile, perSecond } = JSON.parse(process.argv[2]);
const tls = { ca: readFileSync(rootFile), servername: name };
const serials = new Set();
const failures = [];
let answered = 0;

function overHttp1(agent) {
  return async () => {
    const [response] = await once(get({ ...tls, agent, host: address, headers: { host: name } }), 'response');
    serials.add(response.socket.getPeerCertificate().serialNumber);
    await text(response);
    return response.statusCode;
  };
}

function overHttp2() {
  const session = connect(`https://${address}`, tls).on('error', (error) => failures.push(error.message));
  return async () => {
    const stream = session.request({ ':authority': name, ':path': '/' });
    const [headers] = await once(stream, 'response');
    await text(stream);
    return headers[':status'];
  };
}

const deadline = performance.now() + 120_000;
let stopped = false;
process.on('SIGTERM', () => {
  stopped = true;
});

async function keepAsking(ask, pauseMs) {
  while (!stopped && performance.now() < deadline) {
    const [outcome] = await Promise.all([ask().catch((error) => error.message), sleep(pauseMs)]);
    if (outcome === 200) answered += 1;
    else failures.push(outcome);
  }
}

// Without a cached session, each new connection is shown the certificate.
const ways = [overHttp1(new Agent({ maxCachedSessions: 0 })), overHttp1(new Agent({ keepAlive: true })), overHttp2()];
await Promise.all(ways.map((ask) => ask()));
console.log(JSON.stringify({ begun: true }));
await Promise.all(ways.map((ask) => keepAsking(ask, (1000 * ways.length) / perSecond)));
process.stdout.write(`${JSON.stringify({ answered, failures, serials: [...serials] })}\n`, () => process.exit());
