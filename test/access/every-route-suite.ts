import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { routesOf } from './live-routes.ts';
import { probeFlow } from './probe-flow.ts';
import { basic, bearer, call, logIn, manage, openDashboardSocket, openSocket, setLogin } from './requests.ts';

/** What the login form is drawn from. Nothing else may answer a stranger. */
const LOGIN_FORM = /^(|theme\/.*|locales\/.*|auth\/login|auth\/token)$/;

/** Runs the orchestrator in this process, to read its routes. Node-RED allows that once, so each call needs a file. */
export function everyRouteSuite(adminRoot, nodeRoot) {
  test(`with a login, the editor at ${adminRoot}/ and the dashboard under ${nodeRoot}/`, async (t) => {
    const { default: RED } = await import('node-red');
    const { startOrchestrator } = await import('../../cli/server/orchestrator.ts');
    const dataDir = scratchDir();
    const settings = {
      httpAdminRoot: adminRoot,
      httpNodeRoot: nodeRoot,
      edgetide: { publicPaths: [`${nodeRoot}/open`] },
    };
    writeFileSync(join(dataDir, 'settings.js'), `module.exports = ${JSON.stringify(settings)};`);
    writeFileSync(join(dataDir, 'flows.json'), JSON.stringify(probeFlow()));
    await Promise.all([setLogin(dataDir, 'admin'), setLogin(dataDir, 'viewer', ['--read-only'])]);
    const orchestrator = await startOrchestrator({
      dataDir,
      loop: 'loop',
      flowFile: 'flows.json',
      settings: { uiPort: 0, logging: { console: { level: 'off' } } },
      defaults: { dns: { port: 0 } },
    });
    t.after(() => orchestrator.close());
    const { editorUrl, dashboardUrl } = orchestrator;
    const ask = (...args) => call(editorUrl, ...args);
    const admin = bearer((await logIn(editorUrl, 'admin')).token);
    const viewer = bearer((await logIn(editorUrl, 'viewer')).token);
    const cookieOf = async (headers) => {
      const reply = await ask('GET', 'settings', { ...headers, 'node-red-api-version': 'v2' });
      return { cookie: reply.headers['set-cookie'][0].split(';')[0] };
    };
    const viewerToken = bearer((await manage(dataDir, ['token', 'create', 'watch', '--read-only'])).stdout);
    const viewers = [viewer, viewerToken, basic('viewer'), await cookieOf(viewer)];

    // Whatever a route takes as a parameter is called "x", and so are this service and the inject node.
    const service = { ...guestService(), name: 'x' };
    assert.equal((await ask('PUT', 'api/v1/services/x', admin, service)).status, 200);
    const state = () =>
      Promise.all(
        ['flows', 'nodes', 'context/global', 'api/v1/services/x'].map(async (path) => {
          const { status, text } = await ask('GET', path, { ...admin, accept: 'application/json' });
          assert.equal(status, 200);
          return text;
        }),
      );
    const before = await state();
    const routes = [...(await routesOf(RED.httpAdmin, adminRoot)), ...(await routesOf(RED.httpNode, nodeRoot))].filter(
      ([, path]) => path !== `${nodeRoot}/open/hook`,
    );
    const dashboard = `${nodeRoot}/dashboard`;
    const polling = `${dashboard}/socket.io/?EIO=4&transport=polling`;
    const feedUrl = new URL(`${nodeRoot}/feed`, editorUrl);
    const change = { ...service, port: 1 };

    await t.test('the list of routes reaches into every app', (t) => {
      t.diagnostic(`${routes.length} routes`);
      const listed = routes.map((route) => route.join(' '));
      for (const route of [
        `POST ${adminRoot}/flows`,
        `POST ${adminRoot}/projects/x/commit`,
        `POST ${adminRoot}/inject/x`,
        `PUT ${adminRoot}/api/v1/services/x`,
        `GET ${adminRoot}/metrics`,
        `GET ${dashboard}/_debug/datastore/x`,
        `POST ${nodeRoot}/hook`,
      ]) {
        assert.ok(listed.includes(route), route);
      }
    });

    await t.test('every route refuses a stranger, but those of the login form', async () => {
      const unrouted = [
        polling,
        `${dashboard}/sw.js`,
        `${dashboard}/socket.io/socket.io.js`,
        `${adminRoot}/red/../flows`,
      ];
      for (const [method, path] of [...routes, ...unrouted.map((path) => ['GET', path])]) {
        if (path.startsWith(`${adminRoot}/`) && LOGIN_FORM.test(path.slice(adminRoot.length + 1))) continue;
        // This one is a flow's, at a path where the editor may keep its files.
        const expected = path === `${adminRoot}/vendor/x` ? 404 : 401;
        for (const headers of [{}, bearer('constructor'), { cookie: `${viewers[3].cookie.slice(0, -8)}AAAAAAAA` }]) {
          assert.equal((await ask(method, path, headers, change)).status, expected, `${method} ${path}`);
        }
      }
      for (const path of ['', 'red/red.min.js', 'locales/editor?lng=en-US', 'auth/login']) {
        assert.equal((await ask('GET', path)).status, 200, path);
      }
    });

    await t.test('every socket refuses a stranger, and a page from elsewhere that borrows a login', async (t) => {
      const borrowed = { ...basic('admin'), origin: 'https://elsewhere.example' };
      for (const headers of [{}, borrowed]) {
        assert.equal(await openSocket(t, `${editorUrl}comms`, headers), undefined);
        assert.equal(await openSocket(t, feedUrl, headers), undefined);
        assert.equal(await openDashboardSocket(t, dashboardUrl, headers), undefined);
      }
      assert.equal((await ask('GET', polling, borrowed)).status, 403);
      assert.equal((await ask('POST', `${nodeRoot}/hook`, borrowed, {})).status, 403);
    });

    await t.test('a read-only user is refused by every route that writes, however it has logged in', async () => {
      const writes = routes.filter(([method, path]) => !/GET|OPTIONS/.test(method) && !/\/auth\/\w+$/.test(path));
      for (const headers of viewers) {
        for (const [method, path] of writes)
          assert.equal((await ask(method, path, headers, change)).status, 401, `${method} ${path}`);
        assert.equal((await ask('GET', `${dashboard}/_setup`, headers)).status, 200);
      }
      const reads = routes.filter(([method, path]) => method === 'GET' && path !== `${nodeRoot}/vendor/x`);
      for (const [, path] of reads) await ask('GET', path, viewer);
      for (const path of ['flows', 'api/v1/status', 'metrics'])
        assert.equal((await ask('GET', path, viewerToken)).status, 200);
    });

    await t.test('a read-only user may watch on the sockets, and no more', async (t) => {
      for (const headers of viewers) {
        const socket = await openDashboardSocket(t, dashboardUrl, headers);
        for (const event of ['widget-action', 'widget-change', 'widget-send'])
          socket.send(`42["${event}","button",{"payload":1}]`);
        socket.send('42["widget-load","button"]');
        await socket.hears('widget-load:button');
        assert.equal(await openSocket(t, feedUrl, headers), undefined);
      }
      const comms = await openSocket(t, `${editorUrl}comms`, viewer);
      comms.send('{"subscribe":"notification/#"}');
      await comms.hears('runtime-state');
      // Left to itself, Node-RED would crash.
      comms.send('null');
      await comms.closes();
    });

    await t.test('the cookie alone opens neither the API nor the flows', async () => {
      const cookie = await cookieOf(admin);
      for (const path of ['flows', 'api/v1/status']) assert.equal((await ask('GET', path, cookie)).status, 401);
    });

    await t.test('a password opens the API, which the dashboard reads, but not the flows', async () => {
      assert.equal((await ask('GET', 'api/v1/status', basic('viewer'))).status, 200);
      assert.equal((await ask('GET', 'flows', basic('admin'))).status, 401);
      const borrowed = { ...basic('admin'), origin: 'https://elsewhere.example' };
      assert.equal((await ask('DELETE', 'api/v1/services/x', borrowed)).status, 403);
    });

    await t.test('nothing has changed', async () => assert.deepEqual(await state(), before));

    await t.test('an admin gets through the same inputs, and anyone through a public path', async (t) => {
      await ask('POST', 'inject/x', admin, {});
      await ask('POST', `${nodeRoot}/hook`, admin, {});
      await ask('POST', `${nodeRoot}/open/hook`, {}, {});
      (await openSocket(t, feedUrl, admin)).send('hello');
      (await openDashboardSocket(t, dashboardUrl, basic('admin'))).send('42["widget-action","button",{}]');
      const touched = async () => JSON.parse(JSON.parse((await state())[2]).memory.touched.msg).sort();
      await until('every input has been used', async () => (await touched()).length === 5);
      assert.deepEqual(await touched(), ['http', 'http', 'inject', 'websocket', 'widget']);
    });
  });
}
