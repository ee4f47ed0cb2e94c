import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { claimsAt, claimsOf } from '../../fleet/dns/zone/claims.ts';

test('the claims at some names are those that the claims of all services have there', () => {
  const zones = ['test', 'a.test'];
  const label = fc.constantFrom('a', 'b', 'c', 'd');
  const name = fc.array(label, { minLength: 1, maxLength: 3 }).map((labels) => `${labels.join('.')}.test`);
  const hostnames = fc.option(fc.array(name, { maxLength: 2 }), { nil: undefined });
  const service = fc.record({ name: label, builds: fc.dictionary(label, fc.constant({})), hostnames });
  const agrees = (services, names) => {
    const at = (claims) => names.map((each) => claims.get(each));
    assert.deepEqual(at(claimsAt(names, { zones, services })), at(claimsOf({ zones, services })));
  };
  fc.assert(fc.property(fc.array(service), fc.array(name, { maxLength: 2 }), agrees), { seed: 1, numRuns: 500 });
});
