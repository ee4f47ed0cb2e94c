// One cluster serves all these, since it takes long to start. The last reads what the others asked of it.
import { once } from 'node:events';
import { connect } from 'node:net';
import { after, before, describe } from 'node:test';
import { driverContract, STUBBORN } from '../../agent/driver-contract.ts';
import { reach } from '../../lab/harness/reach.ts';
import { podSuite } from './pod-suite.ts';
import { rbacSuite } from './rbac-suite.ts';
import { startSite } from './site.ts';
import { watchSuite } from './watch-suite.ts';

let site;
before(async () => {
  site = await startSite();
});
after(() => site?.close());

// Each of these tests is an agent of its own, so they can share the kubelet's waits.
const AT_ONCE = { concurrency: 4 };

describe('the contract', () => {
  driverContract(
    'kubernetes',
    () => ({
      open: site.open,
      serving: site.nginx({ command: ['sh', '-c', 'echo "GREETING=$GREETING"; exec nginx'] }),
      stubborn: site.nginx({ command: ['sh', '-c', STUBBORN] }),
      crashing: site.nginx({ command: ['sh', '-c', 'echo boom >&2; exit 3'] }),
      answers: site.answers,
      async connect({ address }) {
        const socket = connect(await reach(site.client, address, 80), '127.0.0.1');
        await once(socket, 'connect');
        return () => socket.destroy();
      },
      kill: ({ id }) =>
        site.kubectl('exec', `edgetide-${id}-first`, '--', 'sh', '-c', '(sleep 0.2; kill 1) >/dev/null 2>&1 &'),
      unseen: true,
    }),
    { hasSignals: true },
  );
});
describe('Pods', AT_ONCE, () => podSuite(() => site));
describe('the watch', () => watchSuite(() => site));
describe('the shipped account', () => rbacSuite(() => site));
