// Clients that each keep one connection and send at a steady pace, for two minutes at most. Prints totals as JSON lines.
import { Agent, get } from 'node:http';
import { connect } from 'node:http2';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const { url, host, clients, perSecond, requests = perSecond * 120, http2 = false, ca } = JSON.parse(process.argv[2]);
const totals = { sent: 0, connections: 0, failures: [] };
let isOver = false;
process.on('SIGTERM', () => (isOver = true));

function http1Client() {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const send = () =>
    new Promise((resolve, reject) => {
      const request = get(url, { agent, headers: { host } }, (response) => {
        if (!request.reusedSocket) totals.connections++;
        finished(response.resume()).then(() => resolve(response.statusCode), reject);
      }).on('error', reject);
    });
  return { send, close: () => agent.destroy() };
}

function http2Client() {
  const session = connect(url, { ca, servername: host }).on('error', ({ message }) => totals.failures.push(message));
  totals.connections++;
  async function send() {
    let status;
    const stream = session.request({ ':authority': host }).on('response', (headers) => (status = headers[':status']));
    await finished(stream.resume());
    return status;
  }
  return { send, close: () => session.close() };
}

async function play({ send, close }) {
  const every = (1000 * clients) / perSecond;
  let due = performance.now();
  while (!isOver && totals.sent < requests) {
    totals.sent++;
    const outcome = await send().catch((error) => error.code ?? error.message);
    if (outcome !== 200) totals.failures.push(outcome);
    // A client that has fallen behind makes up a tenth of a second at most.
    due = Math.max(due + every, performance.now() - 100);
    if (due > performance.now()) await sleep(due - performance.now());
  }
  close();
}

const report = () => console.log(JSON.stringify({ ...totals, failures: totals.failures.slice(0, 10), at: Date.now() }));
report();
const timer = setInterval(report, 250);
await Promise.all(Array.from({ length: clients }, () => play(http2 ? http2Client() : http1Client())));
clearInterval(timer);
report();
