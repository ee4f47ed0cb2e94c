import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { AgentLink } from '../../fleet/hosts/agent-link.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';

test('a host that falls silent is unreachable after four seconds, and not before', async (t) => {
  const clock = new VirtualClock();
  const client = {
    async *events(signal) {
      yield { type: 'snapshot', host: {}, instances: [] };
      await once(signal, 'abort');
      throw new Error('aborted');
    },
    close() {},
  };
  const link = new AgentLink(client, clock, { onEvent() {}, onState() {} });
  t.after(() => link.close());

  await clock.run(3999);
  assert.equal(link.state, 'up');
  await clock.run(1);
  assert.equal(link.state, 'unreachable');
  assert.match(link.problem, /gone silent/);
});
