import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statusText } from '../../cli/support/status-text.ts';

const instance = { id: 'web-1', host: 'a', build: 'nginx', state: 'ready', address: '10.78.1.2' };
const textOf = (service, info = { runtimes: [] }) =>
  statusText({
    interval: 30,
    nameServers: [],
    services: [{ name: 'web', desired: 1, unit: 'connections', instances: [instance], ...service }],
    hosts: [{ name: 'a', state: 'up', url: 'http://127.0.0.1:7100', instances: 1, info }],
  });

test('status gives both counts, and says when one could not be taken', () => {
  assert.match(
    textOf({ counts: { demand: 40, lookups: 2, connections: 40 } }),
    /: 40 connections \(lookups 2, connections 40\)/,
  );
  assert.match(textOf({ counts: { demand: 2, lookups: 2, connections: null } }), /connections not counted/);
});

test('status gives the address that clients use on a forwarded host', () => {
  const instances = [{ ...instance, hostAddress: '192.0.2.7' }];
  const text = textOf({ instances }, { runtimes: [], advertise: '192.0.2.7' });
  assert.match(text, /192\.0\.2\.7 -> 10\.78\.1\.2.*forwarded at 192\.0\.2\.7/s);
  assert.match(textOf({}), /routed/);
});

test('status names the unit, and gives a suggestion that can be pasted', () => {
  const counts = { demand: 40, lookups: 2, connections: 40 };
  for (const [service, line] of [
    [{ unit: 'requests', counts: { ...counts, requests: 40 } }, ': 40 requests (lookups 2, requests 40)'],
    [
      { unit: 'mixed', counts: { ...counts, requests: 30 } },
      'and connections (lookups 2, requests 30, connections 10)',
    ],
    [{ unit: 'cpu', counts: { ...counts, demand: 1340 } }, ': 1340 millicores of CPU'],
    [{ unit: 'outside' }, 'Demand is counted by an outside figure.'],
    [{ advice: [{ build: 'a', capacity: '140/s', basis: 'Measured.' }] }, 'Suggested: `capacity: 140/s`. Measured.'],
  ]) {
    assert.ok(textOf(service).includes(line), textOf(service));
  }
});
