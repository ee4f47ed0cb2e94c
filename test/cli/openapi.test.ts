import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { ROUTES } from '../../fleet/api/routes.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { pollingClient } from './demo-driver.ts';

test('the OpenAPI description, under a path prefix', async (t) => {
  const dataDir = scratchDir();
  writeFileSync(join(dataDir, 'settings.js'), 'module.exports = { httpAdminRoot: "/edge" };');
  const flags = ['--port', 0, '--dns-port', 0, '--interval', 0.3, '--ttl', 0];
  const { editorUrl } = (await launch(t, ['start', '--data-dir', dataDir, ...flags])).started;
  const client = pollingClient(t, editorUrl);
  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));
  const api = await (await fetch(`${editorUrl}api/v1/openapi.json`)).json();
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(api, 'api');

  function check({ content }, value) {
    assert.ok(ajv.validate(`api${content['application/json'].schema.$ref}`, value), ajv.errorsText());
  }

  /** Knows nothing but what the description says. */
  async function call(id, { name, query = '', body, status = 200 } = {}) {
    const { path, method, requestBody, responses } = operations.find(({ operationId }) => operationId === id);
    if (body && status === 200) check(requestBody, body);
    const url = new URL(api.servers[0].url + path.replace(/\{\w+\}/, name) + query, editorUrl);
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    assert.equal(response.status, status, JSON.stringify(answer));
    check(responses[status] ?? responses.default, answer);
    // Parsing drops any field that the schema does not know.
    if (status === 200) assert.deepEqual(ROUTES.find((route) => route.id === id).answer.parse(answer), answer);
    return answer;
  }

  await t.test('is valid OpenAPI 3.1, and every reference in it resolves', async () => {
    const validator = new Validator();
    assert.deepEqual(await validator.validate(structuredClone(api)), { valid: true });
    assert.equal(validator.version, '3.1');
    validator.resolveRefs();
    assert.equal(new Set(operations.map(({ operationId }) => operationId)).size, operations.length);
  });

  await t.test('has no route that the manual lacks', () => {
    const manual = readFileSync(packagePath('docs/reference/api.md'), 'utf8');
    for (const { method, path, description = '' } of operations) {
      assert.ok(manual.includes(`# \`${method} ${path}\`\n`), `The reference lacks ${method} ${path}`);
      assert.ok(manual.includes(description), `The reference lacks the details of ${method} ${path}`);
    }
  });

  await t.test('describes what a working fleet takes and answers', async () => {
    await call('addHost', { body: { url: agent.url, token: agent.token }, query: '?force=false' });
    await call('applyService', { name: 'web', body: guestService() });
    await until('there is history of each kind', async () => {
      return Object.values(await client.history('web', 9)).every(({ length }) => length > 0);
    });
    await until('there is a series', async () => (await call('getSeries', { name: 'web' })).capacity.some(Boolean));
    assert.ok((await call('getTimeline', { name: 'web', query: '?last=60&all=true' })).spans.length > 0);
    assert.equal((await call('getResponses', { name: 'web' })).seen, 'none');
    const from = Date.now() - 60_000;
    assert.ok((await client.timeline('web', { from })).spans.length > 0);
    assert.ok((await client.series('web', { from, to: Date.now(), points: 5 })).time.length <= 5);
    const { id } = await until('use is known', async () => {
      return (await call('getStatus')).services[0].instances.find(({ usage }) => usage);
    });
    await call('getService', { name: 'web' });
    const part = await call('getStatus', { query: '?limit=5&find=nothing' });
    assert.deepEqual([part.services, part.hosts, part.outline.services, part.outline.found], [[], [], ['web'], 0]);
    const { services: none, hosts: all } = await call('getStatus', { query: '?hostsOnly=true' });
    assert.deepEqual([none.length, all.length], [0, 1]);
    assert.equal((await call('getStatus', { query: '?limit=0&service=web' })).services[0].name, 'web');
    assert.deepEqual((await call('listHosts')).hosts[0].residents, []);
    assert.equal((await call('listHosts', { query: '?instancesOf=a' })).hosts[0].residents[0].id, id);
    assert.ok((await call('getFleet')).rows[0].capacity.some(Boolean));
    assert.equal((await call('listProfiles', { query: '?service=web' })).profiles.length, 1);
    await call('labelHost', { name: 'a', body: { labels: { disk: 'ssd', gpu: null } } });
    assert.equal((await call('listServices')).services.length, 1);
    assert.deepEqual(await call('listDeletedServices'), { services: [] });
    assert.deepEqual(await call('listImages'), { used: [], registries: [] });
    assert.equal((await call('holdService', { name: 'web', body: { kind: 'pinned', count: 1 } })).hold.count, 1);
    await call('getStatus');
    await call('resumeService', { name: 'web' });
    assert.equal((await call('getHistory', { name: 'web', query: '?limit=1' })).samples.length, 1);
    await call('setSite', { name: 'north', body: { networks: ['10.1.0.0/16'], fallback: ['default'] } });
    await call('moveHost', { name: 'a', body: { site: 'north' } });
    assert.deepEqual((await call('listSites')).sites[1].hosts, ['a']);
    assert.equal((await call('getStatus')).services[0].sites[1].ready, 1);
    assert.equal((await call('getTimeline', { name: 'web', query: '?site=north' })).spans.at(-1).id, id);
    await call('getSeries', { name: 'web', query: '?site=south', status: 404 });
    await call('moveHost', { name: 'a', body: { site: 'default' } });
    await call('deleteSite', { name: 'north' });
    await call('seedHistory', { name: 'web', body: { interval: 60, demand: [5, null] } });
    await call('getLogs', { name: id });
    assert.equal((await call('listBoards')).scoreboards, 0);
    await call('getBoard', { name: 'none', status: 404 });
    await call('startReplay', { name: 'none', body: {}, status: 404 });
    await until('the process is sampled', async () => {
      const { samples } = await call('sampleHost', { name: 'a', body: { everyMs: 100 } });
      return samples.some(({ instances }) => instances[id]?.memory > 0);
    });
    const images = [{ runtime: 'docker', image: `registry.example/web@sha256:${'0'.repeat(64)}` }];
    assert.deepEqual(await call('evictImages', { name: 'a', body: { images } }), { evicted: [], sharedBytes: 0 });
    await call('addRecord', { body: { name: '@', type: 'MX', value: '10 mail' } });
    await call('importRecords', { body: { text: 'mail A 192.0.2.25' } });
    assert.equal((await call('listRecords')).records.length, 2);
    await call('deleteRecords', { name: 'mail', query: '?type=A' });
    await call('unshapeLinks', { name: 'a' });
    await call('putRegistry', { name: 'registry.example', body: { username: 'a', password: 'b' } });
    await call('deleteRegistry', { name: 'registry.example' });
    const { error } = await call('getHistory', { name: 'web', query: '?limit=many', status: 400 });
    assert.match(error.problem, /limit must be a whole number from 1 to 10000, not "many"/);
    await call('deleteService', { name: 'web' });
    await call('getService', { name: 'web', status: 404 });
    await call('removeHost', { name: 'a', query: '?force=true' });
  });

  await t.test('refuses a service that the API refuses', async () => {
    const body = { ...guestService(), port: 0 };
    await call('applyService', { name: 'web', body, status: 400 });
    assert.equal(ajv.validate('api#/components/schemas/Service', body), false);
  });

  await t.test('leads to the metrics', async () => {
    const response = await fetch(new URL(`${api.servers[0].url}/metrics`, editorUrl));
    assert.match(response.headers.get('content-type'), /^text\/plain;.* version=0\.0\.4/);
    assert.match(await response.text(), /^edgetide_flows_running 1$/m);
  });
});
