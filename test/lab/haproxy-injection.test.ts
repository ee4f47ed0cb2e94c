import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createRecord } from '../../agent/lifecycle.ts';
import { forwardedPorts } from '../../agent/network/forwarded-ports.ts';
import { keysFor } from '../../agent/network/haproxy/certificates.ts';
import { proxyConfig, withoutInstances } from '../../agent/network/haproxy/config.ts';
import { placePools, routeLines } from '../../agent/network/haproxy/routes.ts';
import { IngressStore } from '../../agent/network/ingress.ts';

import { runProgram } from '../../agent/system/program.ts';

import { routesBeside } from '../../fleet/hosts/ingress-routes.ts';

import { specsOf } from '../../fleet/state/specs.ts';
import { commandSchema } from '../../lib/model/agent-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { routeListSchema } from '../../lib/model/ingress-wire.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { guestService, guestSpec, readyCommand } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { keyPairFor } from './harness/front-bench.ts';
import { requirePrograms } from './harness/requirements.ts';

const PIECES = [
  ...[
    '\n',
    '\r\n',
    '\n\n',
    '\0',
    '\t',
    ' ',
    '\u2028',
    ';',
    '#',
    '"',
    "'",
    '\\',
    '\\n',
    ' <<\n',
    '*',
    '!',
    '[',
    '}',
    ',',
  ],
  ...['%[src]', '$HOME', '../', '\u212a', '\n  bind :22', '; disable frontend clients', '\r\nX-Added: 1', 'a', 'A.b'],
];
const hostile = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 }).map((some) => some.join(''));
const tainted = (text: string): fc.Arbitrary<string> =>
  fc.tuple(hostile, fc.constantFrom(0, 1, text.length)).map(([bad, at]) => text.slice(0, at) + bad + text.slice(at));
/** Most are left whole, or no input would get past its first field. */
const maybe = (text: string): fc.Arbitrary<string> =>
  fc.oneof({ arbitrary: fc.constant(text), weight: 4 }, tainted(text));

const NAME = '[a-z0-9][a-z0-9.-]*';
const ROUTE_LINE = new RegExp(`^(${NAME}|\\*|\\*/only) ([a-z]+-\\d+|service|redirect|elsewhere|yes)$`);
const LIST_LINE = new RegExp(`^443\\.keys/(_default\\.pem !\\*|[a-z0-9-]+\\.pem( ${NAME})+)$`);
const SERVER_LINE = /^ {2}server web-1 127\.0\.0\.2:\d+ weight 100( backup)?( send-proxy-v2)?( pool-purge-delay 1s)?$/;
const PEM_LINE = /^(-----(BEGIN|END) [A-Z ]+-----|[A-Za-z0-9+/=]+)$/;

const keyPair = await keyPairFor('web', ['web.example']);
/** What HAProxy has already been shown. */
const parsed = new Set<string>();
const envelope = { format: 1, epoch: 0, sender: 'test', version: 1 };

/** As the agent would take them. Resolves to whether it did. */
async function checkWhatHaproxyGets(command: unknown, list: unknown): Promise<boolean> {
  const [order, fronts] = [commandSchema.safeParse(command).data, routeListSchema.safeParse(list).data];
  if (!order || order.goal === 'gone' || !fronts) return false;
  const records = [{ ...createRecord('web-1', order, 0), stage: 'ready' as const, address: '127.0.0.2' }];
  const held = new IngressStore(new Map(), async () => undefined);
  await held.take(fronts, () => records);
  for (const [port, forwarded] of forwardedPorts(records, new Set(), held.byService)) {
    const frontend = { address: '127.0.0.1', port, kind: forwarded.kind };
    const pools = placePools(forwarded.pools, new Map());
    const [config, empty] = [proxyConfig(frontend, false, pools), proxyConfig(frontend, false, [])];
    assert.equal(withoutInstances(config), empty);
    const added = config.split('\n').filter((line) => line.startsWith('  server web'));
    assert.equal(config.split('\n').length, empty.split('\n').length + 2 * pools.length);
    for (const line of added) assert.match(line, SERVER_LINE);
    const routes = routeLines(forwarded, pools);
    for (const line of routes) assert.match(line, ROUTE_LINE);
    const keys = keysFor(443, pools, keyPair.chain + keyPair.key);
    for (const line of keys.list) assert.match(line, LIST_LINE);
    for (const pem of keys.files.values())
      for (const line of pem.slice(0, -1).split('\n')) assert.match(line, PEM_LINE);

    const whole = JSON.stringify([config, routes, keys.list, [...keys.files]]);
    if (parsed.has(whole)) continue;
    parsed.add(whole);
    const folder = scratchDir();
    mkdirSync(join(folder, '443.keys'));
    const lists = { 'haproxy.cfg': [config], [`${port}.map`]: routes, '443.keys/list': keys.list };
    for (const [file, lines] of Object.entries(lists)) writeFileSync(join(folder, file), `${lines.join('\n')}\n`);
    for (const [file, pem] of keys.files) writeFileSync(join(folder, file), pem);
    await runProgram('haproxy', ['-c', '-dW', '-C', folder, '-f', 'haproxy.cfg']);
  }
  return true;
}

/** Both outcomes must be common, or the property says little. */
async function holds<Input>(inputs: fc.Arbitrary<Input>, isTaken: (input: Input) => Promise<boolean>): Promise<void> {
  requirePrograms('haproxy');
  const outcomes: boolean[] = [];
  const property = fc.asyncProperty(inputs, async (input) => void outcomes.push(await isTaken(input)));
  await fc.assert(property, { seed: 443, numRuns: 120 });
  const taken = outcomes.filter(Boolean).length;
  assert.ok(taken >= 10 && taken <= outcomes.length - 10, `${taken} were taken`);
}

test('no text in a service file adds a line to what HAProxy reads', async () => {
  const ways = [{ port: 80 }, { port: 443 }, { port: 443, tls: 'auto' }, { port: 443, tls: 'auto', protocol: 'tcp' }];
  const fields = fc.record({
    name: maybe('web'),
    hostnames: fc.tuple(maybe('web.example'), maybe('WWW.web.example.')),
    health: fc.record({ path: maybe('/healthz') }),
    env: fc.record({ HEADER: tainted('X-Real-IP: 1').map((text) => text.replaceAll('\0', '')) }),
    proxyProtocol: fc.boolean(),
  });
  await holds(fc.tuple(fields, fc.constantFrom(...ways)), async ([own, way]) => {
    let entry;
    try {
      entry = { service: guestService({ ...own, ...way }), revision: 1 };
    } catch (error) {
      assert.ok(error instanceof EdgetideError);
      return false;
    }
    const [spec] = specsOf(entry);
    const fronts = routesBeside([labelsOf(spec)], [entry]).map((front) => ({ ...front, keyPair }));
    assert.ok(await checkWhatHaproxyGets(readyCommand(spec), { ...envelope, zones: ['edge.test'], fronts }));
    return true;
  });
});

test('nor does any that reaches the agent unchecked', async () => {
  const inputs = fc.record({
    service: maybe('web'),
    mode: maybe('https'),
    zone: maybe('edge.test'),
    hostname: maybe('web.example'),
    build: maybe('main'),
    chain: fc.oneof({ arbitrary: fc.constant(keyPair.chain), weight: 4 }, tainted(keyPair.chain)),
    key: maybe(keyPair.key),
  });
  await holds(inputs, ({ service, mode, zone, hostname, build, ...pair }) => {
    const fronts = [{ service, ports: [443, 80], hostnames: [hostname], builds: [build], keyPair: pair }];
    const spec = guestSpec({ service, mode, publicPort: 443, probeHost: hostname });
    return checkWhatHaproxyGets(readyCommand(spec), { ...envelope, zones: [zone], fronts });
  });
});
