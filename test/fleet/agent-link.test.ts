import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { AgentLink } from '../../fleet/hosts/agent-link.ts';

test('a host that falls silent is unreachable after four seconds, and not before', async (t) => {
  t.mock.timers.enable({ apis: ['setInterval'] });
  const client = {
    async *events(signal) {
      yield { type: 'snapshot', host: {}, instances: [] };
      await once(signal, 'abort');
      throw new Error('aborted');
    },
    close() {},
  };
  const link = new AgentLink(client, { onEvent() {}, onState() {} });
  t.after(() => link.close());
  await setImmediate();

  t.mock.timers.tick(3999);
  assert.equal(link.state, 'up');
  t.mock.timers.tick(1);
  assert.equal(link.state, 'unreachable');
  await setImmediate();
  assert.match(link.problem, /gone silent/);
});
