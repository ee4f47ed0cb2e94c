import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Client } from '../../lib/client/client.ts';
import { launch } from '../support/command.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const FILES = new Map(
  ['flows', 'dashboards'].flatMap((name) => {
    const folder = new URL(`../../${name}/`, import.meta.url);
    return globSync('*.json', { cwd: folder }).map((file) => [file.replace('.json', ''), new URL(file, folder)]);
  }),
);

/** All that the import menu has. */
export const EXAMPLES = [...FILES.keys()];

/** An example as it is shipped, with `changes` to its nodes by the last part of their IDs. */
export function example(name, changes = {}) {
  const nodes = JSON.parse(readFileSync(FILES.get(name), 'utf8'));
  return nodes.map((node) => ({ ...node, ...changes[node.id.replace(`edgetide-${name}-`, '')] }));
}

/** The demo with no load, to which examples are added as the editor adds them. */
export async function startDemoForExamples(t) {
  const ports = ['--port', 0, '--dns-port', 0, '--web-port', sparePort()];
  const demo = await launch(t, ['demo', ...ports, '--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const url = demo.started.editorUrl;
  const own = await (await fetch(`${url}flows`)).json();
  const heard = [];
  const socket = new WebSocket(`${url.replace('http', 'ws')}comms`);
  socket.onmessage = ({ data }) => heard.push(...JSON.parse(data));
  await once(socket, 'open');
  socket.send(JSON.stringify({ subscribe: 'status/#' }));
  t.after(() => socket.close());

  async function post(path, body) {
    const headers = { 'content-type': 'application/json', 'node-red-deployment-type': 'nodes' };
    const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
    return response.ok;
  }
  return {
    client: new Client(url),
    deploy: (nodes) => post('flows', [...own, ...nodes]),
    inject: (id, values) => {
      const props = Object.entries(values).map(([p, v]) => ({ p, v: JSON.stringify(v), vt: 'json' }));
      return until(`${id} runs`, () => post(`inject/${id}`, { __user_inject_props__: props }));
    },
    debugged: (id) =>
      heard.filter(({ topic, data }) => topic === 'debug' && data.id === id).map(({ data }) => data.msg),
    colour: (id) => heard.findLast(({ topic }) => topic === `status/${id}`)?.data.fill,
    status: (id) => heard.findLast(({ topic }) => topic === `status/${id}`)?.data.text ?? '',
  };
}

/** Runs one of Debian's servers until the test ends, and waits for its port on loopback. */
async function startServer(t, program, args, port) {
  const server = spawn(program, args, { cwd: scratchDir(), stdio: 'ignore' });
  await once(server, 'spawn').catch(() => {
    throw new Error(`${program} is missing. Install it with apt-get.`);
  });
  t.after(() => server.kill('SIGKILL'));
  await until(`${program} listens`, () => {
    const socket = connect(port, '127.0.0.1');
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    );
  });
}

/** Resolves to its port. With no configuration it listens on loopback alone. */
export async function startMosquitto(t) {
  const port = sparePort();
  await startServer(t, '/usr/sbin/mosquitto', ['-p', String(port)], port);
  return port;
}

/** Resolves to the URL for queries. It scrapes nothing. */
export async function startPrometheus(t) {
  const [port, settings] = [sparePort(), join(scratchDir(), 'prometheus.yml')];
  writeFileSync(settings, 'scrape_configs: []\n');
  const flags = [`--config.file=${settings}`, `--web.listen-address=127.0.0.1:${port}`, '--storage.tsdb.path=data'];
  await startServer(t, 'prometheus', flags, port);
  await until('Prometheus is ready', async () => (await fetch(`http://127.0.0.1:${port}/-/ready`)).ok);
  return `http://127.0.0.1:${port}/api/v1/query`;
}

/** Resolves to the URL of a gateway that answers as a proxy does when Prometheus is down. */
export async function startBadGateway(t) {
  const server = createServer((_, response) => {
    response.writeHead(502, { 'content-type': 'text/html' }).end('<html><h1>502 Bad Gateway</h1></html>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/api/v1/query`;
}
