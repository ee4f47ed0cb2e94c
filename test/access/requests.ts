import assert from 'node:assert/strict';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { runCommand } from '../cli/in-process.ts';
import { until } from '../support/until.ts';

export const PASSWORD = 'correct horse';
export const bearer = (token) => ({ authorization: `Bearer ${token}` });
export const basic = (name, password = PASSWORD) => ({ authorization: `Basic ${btoa(`${name}:${password}`)}` });

/** Runs a command on a data directory, with `input` piped in. */
export async function manage(dataDir, args, input = '') {
  const result = await runCommand([...args, '--data-dir', dataDir], { input });
  return { ...result, stdout: result.stdout.trim() };
}

export async function setLogin(dataDir, name, flags = [], password = PASSWORD) {
  const { code, stderr } = await manage(dataDir, ['login', 'set', name, '--password-stdin', ...flags], password);
  assert.equal(code, 0, stderr);
}

/** Unlike fetch, it sends the path and the headers just as they are given. */
export function call(base, method, path, headers = {}, body = undefined, options = {}) {
  const { hostname, port, pathname } = new URL(base);
  const payload = typeof body === 'object' ? JSON.stringify(body) : body;
  const sized = payload && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) };
  const target = { hostname, port, method, path: path.startsWith('/') ? path : pathname + path, agent: false };
  return new Promise((resolve, reject) => {
    request({ ...target, headers: { ...sized, ...headers }, signal: AbortSignal.timeout(30_000), ...options })
      .on('response', async (reply) =>
        resolve({ status: reply.statusCode, headers: reply.headers, text: await text(reply).catch(() => '') }),
      )
      .on('error', reject)
      .end(payload);
  });
}

/** As the editor's form does it. */
export async function logIn(editorUrl, username, password = PASSWORD, options = {}) {
  const form = { client_id: 'node-red-editor', grant_type: 'password', scope: '', username, password };
  const { status, text } = await call(editorUrl, 'POST', 'auth/token', {}, form, options);
  return { status, token: JSON.parse(text).access_token };
}

/** Undefined if the handshake is refused. */
export function openSocket(t, url, headers = {}) {
  const socket = new WebSocket(String(url).replace(/^http/, 'ws'), { headers });
  const heard = [];
  t.after(() => socket.close());
  socket.onmessage = ({ data }) => heard.push(data);
  const opened = {
    send: (message) => socket.send(message),
    hears: (part) => until(`the socket has sent ${part}`, () => heard.some((message) => message.includes(part))),
    closes: () => until('the socket has closed', () => socket.readyState === WebSocket.CLOSED),
  };
  return new Promise((resolve) => Object.assign(socket, { onopen: () => resolve(opened), onerror: () => resolve() }));
}

export async function openDashboardSocket(t, dashboardUrl, headers = {}) {
  const socket = await openSocket(t, new URL('socket.io/?EIO=4&transport=websocket', dashboardUrl), headers);
  socket?.send('40');
  await socket?.hears('ui-config');
  return socket;
}
