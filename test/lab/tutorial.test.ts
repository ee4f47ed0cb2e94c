import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { BIN, follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { startParentZone } from './harness/parent-zone.ts';
import { startPebble } from './harness/pebble.ts';
import { makeOperator, startSshHost } from './harness/ssh-operator.ts';

// As a reader would, this puts in a domain, addresses and a registry of its own.
const DOMAIN = 'example.lab';
const guide = readFileSync(packagePath('docs/start/tutorial.md'), 'utf8')
  .replaceAll('example.com', DOMAIN)
  .replaceAll('203.0.113.', '10.77.0.');
const blocks = (kind) =>
  [...guide.matchAll(new RegExp(`\`\`\`${kind}\\n(.*?)\\n\`\`\``, 'gs'))].map(([, body]) => body);
const [[start], joining, records, checking, applying, visiting] = blocks('sh').map((block) => block.split('\n'));

let lab;
let server;
let pebble;
let resolver;
let home;
let options;

/** In the owner's shell on the first server, whose resolver is the lab's. */
const typed = (line) => ['--mount', 'sh', '-ec', `cd; mount --bind resolv.conf /etc/resolv.conf; ${line}`];
const type = (line) => server.output('unshare', typed(line), { ...options, timeout: 120_000 });
async function typeAll(lines) {
  const printed = [];
  for (const line of lines) printed.push(await type(line));
  return printed;
}

async function ready(name) {
  const { services } = JSON.parse(await type('edgetide status --json'));
  return services.find((service) => service.name === name).instances.filter(({ state }) => state === 'ready');
}

/** A server whose page shows its environment. */
async function publishApplications() {
  const [builder] = lab.hosts;
  const command = ['sh', '-c', 'echo "$TITLE: $PASSWORD" > /www/index.html; exec nginx'];
  const container = (await builder.docker('create', lab.nginxImage)).split('\n').at(-1);
  for (const name of ['shop', 'wiki']) {
    await builder.docker('commit', `--change=CMD ${JSON.stringify(command)}`, container, `${lab.registry}/${name}:1`);
    await builder.docker('push', `${lab.registry}/${name}:1`);
  }
}

before(async () => {
  lab = await startLab({ hosts: 3 });
  [server] = lab.hosts;
  const operator = await makeOperator(server);
  ({ home } = operator);
  for (const host of await Promise.all(lab.hosts.map((host) => startSshHost(host, operator)))) operator.trust(host);
  resolver = await startParentZone(lab.core, { zone: 'lab', records: blocks('zone')[0], resolverOn: lab.client });
  pebble = await startPebble(lab.core, { dns: `${resolver.address}:${resolver.port}` });
  await publishApplications();

  const write = (name, content, mode) => writeFileSync(join(home, name), content, { mode });
  for (const folder of ['bin', 'data']) mkdirSync(join(home, folder));
  write('bin/edgetide', `#!/bin/sh\n${sh`exec ${process.execPath} ${BIN} "$@"`}`, 0o755);
  write('resolv.conf', `nameserver ${resolver.address}\n`);
  const edgetide = { interval: 3, acme: { directory: pebble.directory, caFile: pebble.caFile } };
  write('data/settings.js', `module.exports = ${JSON.stringify({ edgetide })};`);
  for (const file of blocks('yaml')) {
    const [, name] = /^# (\w+)\.yaml/.exec(file);
    write(`${name}.yaml`, file.replace('registry.example:5000', lab.registry));
    write(`${name}-password.txt`, `only for the ${name}`);
  }
  const own = { EDGETIDE_DATA_DIR: join(home, 'data'), CURL_CA_BUNDLE: pebble.rootFile, no_proxy: '*' };
  options = { env: { ...operator.env, ...own, PATH: `${join(home, 'bin')}:${process.env.PATH}` } };
});
after(() => lab.close());

const curlAt = (address, name, ...flags) =>
  lab.client.output('curl', [
    ...['-fsS', '--noproxy', '*', '--cacert', pebble.rootFile, '--resolve', `${name}:443:${address}`],
    ...flags,
    `https://${name}/`,
  ]);

async function certificateAt(address, name) {
  const shown = await curlAt(address, name, '--output', '/dev/null', '--write-out', '%{certs}');
  const field = (label) => new RegExp(`^${label}:\\s*(.*)`, 'm').exec(shown)[1];
  return { serial: field('Serial Number'), names: field('X509v3 Subject Alternative Name').match(/(?<=DNS:)[^,]+/g) };
}

async function addressOfShop() {
  const [{ host }] = await ready('shop');
  return lab.hosts.find(({ name }) => name === host).address;
}

async function load(address, name, perSecond) {
  const plan = JSON.stringify({ address, name, perSecond, rootFile: pebble.rootFile });
  const running = follow(
    lab.client.spawn(process.execPath, [packagePath('test/lab/harness/https-load-main.ts'), plan]),
  );
  await running.line('the load has begun');
  return async () => {
    await running.stop('SIGTERM');
    return running.lines.at(-1);
  };
}

test('the guide’s commands give two applications that curl trusts, and keep the domain’s mail', async (t) => {
  let greeting = '';
  server.spawn('unshare', typed(start), options).stdout.on('data', (chunk) => {
    greeting += chunk;
  });
  await until('the orchestrator runs', () => greeting.includes('Edgetide is running'), 60_000);
  t.diagnostic((await typeAll([...joining, ...records, ...checking, ...applying])).join('\n'));
  const { answers } = await dig(lab.client, resolver, `${DOMAIN} MX`);
  assert.deepEqual(
    answers.map(({ data }) => data),
    ['10 mx.mail.example.'],
  );

  const isUp = async () => {
    const { services } = JSON.parse(await type('edgetide status --json'));
    const isReady = ({ instances, desired }) => instances.filter(({ state }) => state === 'ready').length === desired;
    return services.every((service) => isReady(service) && service.certificate?.serving);
  };
  await until('both are ready, with certificates', isUp, 90_000, 250);
  const printed = await typeAll(visiting);
  t.diagnostic([...printed, await type('edgetide status')].join('\n'));
  const [shop, wiki] = ['The shop: only for the shop', 'The wiki: only for the wiki'];
  assert.deepEqual(printed.slice(0, 3), [shop, wiki, shop]);

  const address = await addressOfShop();
  assert.deepEqual([await curlAt(address, DOMAIN), await curlAt(address, `wiki.${DOMAIN}`)], [shop, wiki]);
  assert.deepEqual((await certificateAt(address, DOMAIN)).names.sort(), [DOMAIN, `shop.${DOMAIN}`, `www.${DOMAIN}`]);
  assert.deepEqual((await certificateAt(address, `wiki.${DOMAIN}`)).names, [`wiki.${DOMAIN}`]);
});

test('under load one application grows alone, and a renewal fails no request of either', async (t) => {
  const address = await addressOfShop();
  const wikis = (await ready('wiki')).map(({ id }) => id);
  const stops = [await load(address, DOMAIN, 150), await load(address, `wiki.${DOMAIN}`, 15)];
  await until('the shop has grown', async () => (await ready('shop')).length > 1, 60_000, 250);

  const old = await certificateAt(address, DOMAIN);
  t.diagnostic(await type('edgetide certificate renew shop'));
  await until('the host has the new one', async () => (await certificateAt(address, DOMAIN)).serial !== old.serial);
  const wikisNow = (await ready('wiki')).map(({ id }) => id);

  const [shop, wiki] = [await stops[0](), await stops[1]()];
  t.diagnostic(`${shop.answered} answers from the shop, and ${wiki.answered} from the wiki`);
  assert.deepEqual([shop.failures, wiki.failures], [[], []]);
  assert.deepEqual([shop.serials.length, wiki.serials.length], [2, 1]);
  assert.deepEqual(wikisNow, wikis);
});
