// What a cluster needs beside its HPA: an ingress controller that keeps HAProxy's servers in step with the Pods, and an
// adapter that serves HAProxy's count of requests as a custom metric. It prints what it sees and serves as JSON lines.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { mean } from 'simple-statistics';
import { HaproxyControl } from '../../../agent/network/haproxy/control.ts';
import { sendRequest } from '../../../lib/support/http-request.ts';
import { linesOf } from '../../../lib/support/lines.ts';
import type { Credentials } from '../../cluster/harness/kubernetes-credentials.ts';
import { METRIC, metricsAnswer } from './custom-metrics.ts';
import { PORT } from './image.ts';
import { type PodSighting, sightingOf } from './pods.ts';
import { SERVICE } from './racer.ts';

export interface IngressSettings {
  server: string;
  credentials: Credentials;
  haproxy: { folder: string; socket: string };
  metricsPort: number;
}

const SAMPLE_MS = 100;
/** The HPA's own period, so that it sees each request once, and none later than it could. */
const WINDOW_MS = 15_000;

const settings: IngressSettings = JSON.parse(String(process.argv[2]));
const [cert, key] = [readFileSync(settings.credentials.certificate), readFileSync(settings.credentials.key)];
const haproxy = new HaproxyControl(settings.haproxy.folder, settings.haproxy.socket);
const ready = new Set<string>();
const samples: { time: number; inFlight: number }[] = [];

async function steer({ name, stage, address }: PodSighting): Promise<void> {
  const server = `${SERVICE}/${name}`;
  if (stage === 'ready' && !ready.has(name)) {
    await haproxy.run([`add server ${server} ${address}:${PORT} maxconn 1`, `set server ${server} state ready`]);
    ready.add(name);
  }
  // Maintenance cuts no connection.
  if (stage !== 'ready' && ready.delete(name)) await haproxy.run([`set server ${server} state maint`]);
  if (stage === 'gone') await haproxy.run([`del server ${server}`]);
}

async function followPods(): Promise<never> {
  // With no resource version the API server waits for its cache to catch up, which it cannot until a Pod changes.
  const query = 'watch=1&resourceVersion=0&timeoutSeconds=604800';
  const url = new URL(`/api/v1/namespaces/default/pods?${query}`, settings.server);
  for await (const line of linesOf(await sendRequest(url, { ca: cert, token: settings.credentials.adminToken }))) {
    const event = JSON.parse(line);
    if (event.type === 'ERROR') throw new Error(`The watch of the Pods failed: ${event.object.message}`);
    const pod = sightingOf(event, Date.now());
    console.log(JSON.stringify({ pod }));
    await steer(pod);
  }
  throw new Error('The watch of the Pods has ended.');
}

async function sampleRequests(): Promise<never> {
  for (; ; await sleep(SAMPLE_MS)) {
    // A backend's current sessions include those in its queue.
    const [, count] =
      /\.scur\.\d+:\w+:u32:(\d+)/.exec(String(await haproxy.ask(`show stat ${SERVICE} 2 -1 typed`))) ?? [];
    if (count === undefined) throw new Error('HAProxy gave no count of its requests.');
    samples.push({ time: Date.now(), inFlight: Number(count) });
    while (Number(samples[0]?.time) < Date.now() - WINDOW_MS) samples.shift();
  }
}

createServer({ cert, key }, (request, response) => {
  const [path = ''] = String(request.url).split('?');
  const inFlight = samples.length > 0 ? mean(samples.map((sample) => sample.inFlight)) : 0;
  const answer = metricsAnswer(path, [...ready], inFlight, Date.now());
  if (path.endsWith(METRIC)) console.log(JSON.stringify({ metric: { time: Date.now(), inFlight, ready: ready.size } }));
  response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
}).listen(settings.metricsPort, '127.0.0.1');
await Promise.all([followPods(), sampleRequests()]);
