import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { isPartOfLogin, isUnder } from '../../cli/auth/admission.ts';
import { isFromBrowser, loginFormFor } from '../../cli/auth/browsers.ts';
import { cookiesWith, tokenInCookie } from '../../cli/auth/cookie.ts';
import { digestOf } from '../../cli/auth/hashes.ts';
import { FailureLimiter, LoginThrottle } from '../../cli/auth/login-throttle.ts';
import { SESSION_SECONDS, Sessions } from '../../cli/auth/sessions.ts';
import { returnUrl } from '../../lib/model/session.ts';
import { foreignPage } from '../../nodes/fleet/same-origin.ts';
import { scratchDir } from '../support/scratch.ts';

const SEEDED = { seed: 401, numRuns: 200 };

test('a client gets ten guesses and one a minute, whatever right passwords it mixes in', async () => {
  const attempts = fc.array(fc.tuple(fc.nat(20_000), fc.boolean()), { minLength: 30, maxLength: 80 });
  const property = fc.asyncProperty(attempts, async (steps) => {
    let [now, guesses] = [0, 0];
    const throttle = new LoginThrottle(async (name) => {
      if (name === 'own') return { name };
      guesses++;
    });
    for (const [index, [wait, isOwn]] of steps.entries()) {
      now += wait;
      await throttle.tryPassword(`2001:db8::${index}`, isOwn ? 'own' : 'admin', String(index), now).catch(() => {});
      assert.ok(guesses <= 10 + now / 60_000);
    }
  });
  await fc.assert(property, { ...SEEDED, numRuns: 50 });
});

test('many clients together get 100 guesses at one user, and a tab with an old password costs one', async () => {
  let guesses = 0;
  const throttle = new LoginThrottle(async () => void guesses++);
  for (let n = 0; n < 50; n++) await throttle.tryPassword('192.0.2.1', 'ann', 'old password', 0);
  assert.equal(guesses, 1);
  for (let n = 0; n < 250; n++) await throttle.tryPassword(`198.51.100.${n}`, 'ann', 'guess', 0).catch(() => {});
  assert.equal(guesses, 100);
});

test('the limiter’s memory is bounded', () => {
  const limiter = new FailureLimiter({ burst: 1, everyMs: 1000 });
  for (let n = 0; n < 12_000; n++) limiter.charge(String(n), 0);
  const remembered = Array.from({ length: 12_000 }, (_, n) => n).filter((n) => limiter.waitMs(String(n), 0) > 0);
  assert.deepEqual([remembered.length, remembered[0]], [10_000, 2000]);
});

test('a session ends after a week, and a user keeps the newest 50', () => {
  const [sessions, user] = [new Sessions(scratchDir()), { name: 'ann', hash: 'h' }];
  const hashes = Array.from({ length: 51 }, () => digestOf(sessions.begin(user, 0)));
  const live = (now) => hashes.filter((hash) => sessions.userOf(hash, [user], now));
  assert.deepEqual(live(SESSION_SECONDS * 1000 - 1), hashes.slice(1));
  assert.deepEqual(live(SESSION_SECONDS * 1000), []);
});

test('a cookie gives its token back only unchanged, and under its own key', async () => {
  const [key, headers] = [Buffer.alloc(32, 1), { host: 'edge:1880' }];
  const read = (cookie, using = key) => tokenInCookie({ headers: { ...headers, cookie } }, () => using);
  const property = fc.property(fc.string({ minLength: 1 }), fc.string(), (token, noise) => {
    const [cookie] = cookiesWith(token, { headers }, key)[0].split(';');
    assert.equal(read(`other=1; ${cookie}`), token);
    assert.equal(read(cookie, Buffer.alloc(32, 2)), undefined);
    assert.equal(read(cookie.slice(0, -2)), undefined);
    assert.equal(read(`edgetide-1880=${noise}`), undefined);
  });
  await fc.assert(property, SEEDED);
});

test('an open path stays open however it is resolved', async () => {
  const part = fc.constantFrom('red', 'open', 'flows', 'opener', '..', '%2e%2E', '.%2e', '..\\flows', '', 'x?/..');
  const property = fc.property(fc.array(part, { maxLength: 5 }), (parts) => {
    const request = { method: 'GET', url: `/edge/${parts.join('/')}` };
    const { pathname } = new URL(request.url, 'http://host');
    if (isPartOfLogin(request, '/edge/')) assert.match(pathname, /^\/edge\/($|red\/)/);
    if (isUnder(request, ['/edge/open'])) assert.match(pathname, /^\/edge\/open($|\/)/);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test('a login leads only to a path on the same site', async () => {
  const origin = 'https://edge.example:1880';
  assert.equal(returnUrl('/edge/ui/?service=web#!/1', origin), `${origin}/edge/ui/?service=web#!/1`);
  const part = fc.constantFrom(
    '/',
    '\\',
    '\t',
    '.',
    '..',
    '@',
    'elsewhere.example',
    'https:',
    'javascript:',
    'blob:',
    origin,
  );
  const property = fc.property(fc.array(part, { maxLength: 6 }), (parts) => {
    assert.ok((returnUrl(parts.join(''), origin) ?? `${origin}/`).startsWith(`${origin}/`));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 5000 });
});

const CHROME = { 'user-agent': 'Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0' };
for (const [title, headers, isBrowser] of [
  ['a page’s call over TLS', { ...CHROME, 'sec-fetch-site': 'same-origin' }, true],
  ['a page load over plain HTTP', { ...CHROME, 'upgrade-insecure-requests': '1' }, true],
  ['a page’s read over plain HTTP', { ...CHROME, referer: 'http://edge/dashboard/' }, true],
  ['a page’s change or socket over plain HTTP', { ...CHROME, origin: 'http://edge' }, true],
  ['curl', { 'user-agent': 'curl/8.14.1' }, false],
  ['Node’s fetch', { 'user-agent': 'node', 'sec-fetch-mode': 'cors' }, false],
  ['PowerShell', { 'user-agent': 'Mozilla/5.0 (Windows NT 10.0) PowerShell/7.5' }, false],
  ['a WebSocket library', { origin: 'http://edge' }, false],
]) {
  test(`${title} counts as a ${isBrowser ? 'browser' : 'script'}`, () => {
    assert.equal(isFromBrowser({ headers }), isBrowser);
  });
}

test('only a page is sent to the form, and the dashboard’s own reload keeps the link', () => {
  const formFor = (url, headers) => loginFormFor({ method: 'GET', url, headers }, '/edge/');
  const headers = { accept: 'text/html,*/*', referer: 'http://edge/edge/dashboard/cycles?service=web' };
  assert.equal(formFor('/edge/ui/', headers), '/edge/?next=%2Fedge%2Fui%2F');
  assert.equal(formFor('/edge/ui/', { accept: '*/*' }), undefined);
  assert.equal(
    formFor('/dashboard?service=web&reloadTime=1', headers),
    '/edge/?next=%2Fedge%2Fdashboard%2Fcycles%3Fservice%3Dweb',
  );
});

const crossSite = (dest) => ({ 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': dest });
for (const [title, headers, isRefused, method = 'GET'] of [
  ['a link from another site', crossSite('document'), false],
  ['a form on another site', { ...crossSite('document'), origin: 'https://elsewhere.example' }, true, 'POST'],
  ['a frame in another site', crossSite('iframe'), true],
  ['a frame in a listed site', { ...crossSite('iframe'), referer: 'https://ops.example/wall' }, false],
  ['a page on another port', { origin: 'http://127.0.0.1:8080' }, true],
  ['a listed proxy that keeps Host', { host: 'ops.example', origin: 'https://ops.example' }, false],
  ['a listed proxy that changes Host', { origin: 'https://ops.example' }, false],
  ['a name that points at loopback', { host: 'rebound.example', origin: 'http://rebound.example' }, true],
]) {
  test(`${title} is ${isRefused ? 'refused' : 'let through'}`, () => {
    const request = { method, headers: { host: '127.0.0.1:1880', ...headers } };
    assert.equal(
      foreignPage(request, { origins: ['https://ops.example'], loopbackOnly: true }) !== undefined,
      isRefused,
    );
  });
}
