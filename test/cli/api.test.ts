import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { hashSync } from 'bcryptjs';
import { launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { runCommand } from './in-process.ts';

test('with a login and a path prefix', async (t) => {
  const dataDir = scratchDir();
  const password = hashSync('secret', 4);
  const users = [
    { username: 'admin', password, permissions: '*' },
    { username: 'viewer', password, permissions: 'read' },
    { username: 'flows-only', password, permissions: ['flows.read'] },
  ];
  const settings = { httpAdminRoot: '/edge', adminAuth: { type: 'credentials', users } };
  writeFileSync(join(dataDir, 'settings.js'), `module.exports = ${JSON.stringify(settings)};`);
  const { started } = await launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  const { editorUrl, dashboardUrl } = started;

  async function logIn(username) {
    const body = new URLSearchParams({
      client_id: 'node-red-admin',
      grant_type: 'password',
      scope: '',
      username,
      password: 'secret',
    });
    return (await (await fetch(`${editorUrl}auth/token`, { method: 'POST', body })).json()).access_token;
  }
  const [admin, viewer] = [await logIn('admin'), await logIn('viewer')];
  async function call(token, method, path, body = undefined, type = 'application/json') {
    const headers = { 'content-type': type, ...(token && { authorization: `Bearer ${token}` }) };
    const response = await fetch(`${editorUrl}api/v1/${path}`, {
      method,
      headers,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  }

  await t.test('every route refuses a stranger, and a viewer can change nothing', async () => {
    for (const path of ['status', 'services/web', 'services/web/history', 'instances/a/logs']) {
      assert.equal((await call(undefined, 'GET', path)).status, 401);
    }
    for (const [method, path] of [
      ['PUT', 'services/web'],
      ['DELETE', 'services/web'],
      ['POST', 'hosts'],
      ['DELETE', 'hosts/a'],
    ]) {
      for (const token of [undefined, viewer]) assert.equal((await call(token, method, path, {})).status, 401);
    }
  });

  await t.test('the dashboard and its socket take the same users', async () => {
    const basic = (login) => ({ authorization: `Basic ${btoa(login)}` });
    const socketGreeting = async (headers) => {
      const url = new URL('socket.io/?EIO=4&transport=polling', dashboardUrl);
      const handshake = await fetch(url, { headers });
      if (!handshake.ok) return handshake.status;
      url.searchParams.set('sid', JSON.parse((await handshake.text()).slice(1)).sid);
      await fetch(url, { method: 'POST', headers, body: '40' });
      return (await (await fetch(url, { headers })).text()).slice(0, 2);
    };
    for (const [headers, status, greeting] of [
      [{}, 401, 401],
      [basic('admin:wrong'), 401, 401],
      [basic('viewer:secret'), 200, '40'],
    ]) {
      assert.equal((await fetch(dashboardUrl, { headers })).status, status);
      assert.equal(await socketGreeting(headers), greeting);
    }
    for (const [login, method, status] of [
      ['viewer:secret', 'GET', 200],
      ['viewer:secret', 'DELETE', 401],
      ['flows-only:secret', 'GET', 401],
      ['admin:secret', 'DELETE', 404],
    ]) {
      const url = `${editorUrl}api/v1/${method === 'GET' ? 'status' : 'services/none'}`;
      assert.equal((await fetch(url, { method, headers: basic(login) })).status, status, `${login} ${method}`);
    }
    assert.equal((await fetch(new URL('_debug/datastore/x', dashboardUrl))).status, 401);
  });

  await t.test('commands use EDGETIDE_TOKEN', async () => {
    const status = (token) => runCommand(['status', '--url', editorUrl], { env: { EDGETIDE_TOKEN: token } });
    assert.match((await status('')).stderr, /needs a login\. Set EDGETIDE_TOKEN/);
    assert.match((await status(viewer)).stdout, /No services/);
  });

  await t.test('a service is put, read and deleted as JSON, and a bad one changes nothing', async () => {
    const service = guestService();
    const { body: applied } = await call(admin, 'PUT', 'services/web', service);
    assert.match(applied.warnings.join(), /No host has the process runtime/);
    for (const [body, type, problem] of [
      [{ ...service, port: -1 }, undefined, /port must be/],
      [{ ...service, name: 'other' }, undefined, /"other" in the body and "web" in the path/],
      ['{"port":', undefined, /cannot be read/],
      ['port=80', 'application/x-www-form-urlencoded', /not a JSON object/],
    ]) {
      const refusal = await call(admin, 'PUT', 'services/web', body, type);
      assert.equal(refusal.status, 400);
      assert.match(refusal.body.error.problem, problem);
    }
    assert.deepEqual((await call(viewer, 'GET', 'services/web')).body, service);
    const [{ name, desired, instances, problem }] = (await call(viewer, 'GET', 'status')).body.services;
    assert.deepEqual([name, desired, instances, problem], ['web', 1, [], '1 cannot start: the fleet has no hosts.']);
    assert.equal((await call(admin, 'DELETE', 'services/web')).status, 200);
    assert.equal((await call(admin, 'GET', 'services/web')).status, 404);
  });
});
