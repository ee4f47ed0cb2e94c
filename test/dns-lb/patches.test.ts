import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { AmendedTable } from '../../dns-lb/table.ts';
import { Zone } from '../../dns-lb/zone.ts';
import { pool, tableOf } from './client.ts';

const name = fc.constantFrom('web', 'blue.web', 'a.b.web', 'ns', 'blue.ns');
const patch = fc
  .tuple(fc.dictionary(name, fc.subarray(pool(3))), fc.array(name, { maxLength: 3 }), fc.array(name, { maxLength: 2 }))
  .map(([addresses, removed, held]) => ({
    ...tableOf(addresses),
    removed,
    held: held.map((name) => ({ name, starting: pool(1) })),
  }));
const nameServer = fc.constantFrom(undefined, 'ns.web.edge.test', 'edge.test', 'ns.example.com');

function contents({ nodes }) {
  const describe = ({ counted, ipv4, starting }) => [counted, ipv4.next(8).sort(), starting?.ipv4.size];
  return new Map([...nodes].map(([name, node]) => [name, describe(node)]));
}

test('patches and new settings leave the zone that the whole table would make, parents and own name included', async () => {
  const property = fc.property(fc.array(fc.tuple(patch, nameServer)), (steps) => {
    const [zone, table] = [new Zone(DNS_DEFAULTS), new AmendedTable()];
    for (const [patch, nameServer] of steps) {
      const settings = { ...DNS_DEFAULTS, nameServer };
      zone.configure(settings);
      zone.amend(patch);
      table.amend(patch);
      const fresh = new Zone(settings);
      fresh.amend({ ...table.whole(), removed: [] });
      assert.deepEqual(contents(zone), contents(fresh));
    }
  });
  await fc.assert(property, { seed: 8020, numRuns: 300 });
});
