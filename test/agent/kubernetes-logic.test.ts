import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { consumptionIn } from '../../agent/drivers/kubernetes/kubelets.ts';
import { escaped } from '../../agent/drivers/kubernetes/manifests.ts';
import { nameOf, PodCache, SETTLED_AFTER_MS, UnconfirmedCreates } from '../../agent/drivers/kubernetes/pod-cache.ts';
import { obstacleIn, pullMsIn, whyStillPending } from '../../agent/drivers/kubernetes/pod-status.ts';
import { capacityOf, usableNodes } from '../../agent/drivers/kubernetes/survey.ts';
import { adopt } from '../../agent/instances.ts';
import { createRecord } from '../../agent/lifecycle.ts';
import { guestSpec, readyCommand } from '../support/samples.ts';

const SEEDED = { seed: 11, numRuns: 500 };

test('after the kubelet’s expansion, text is as it was and only known variables are filled in', async () => {
  const fill = (whole, name) => (name === 'KNOWN' ? 'value' : whole);
  const asKubelet = (text) =>
    text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name) => (whole === '$$' ? '$' : fill(whole, name)));
  const texts = fc.string({ unit: fc.constantFrom('$', '(', ')', 'KNOWN', 'x', '$(KNOWN)') });
  await fc.assert(
    fc.property(texts, (text) => {
      assert.equal(asKubelet(escaped(text)), text);
      assert.equal(asKubelet(escaped(text, (name) => name === 'KNOWN')), text.replace(/\$\((\w+)\)/g, fill));
    }),
    SEEDED,
  );
});

test('however answers, events and lists cross, no living Pod is taken for deleted and no deleted one stays', async () => {
  const steps = fc.array(fc.constantFrom('create', 'answer', 'delete', 'event', 'ask', 'list'), {
    maxLength: 40,
    size: 'max',
  });
  await fc.assert(
    fc.property(steps, (chosen) => {
      const cache = new PodCache();
      const [living, answers] = [[], []];
      let [events, made, list] = [[], 0, undefined];
      const does = {
        create() {
          const pod = { metadata: { name: `pod-${++made}`, uid: String(made) } };
          for (const each of [living, answers]) each.push(pod);
          events.push([pod, false]);
        },
        answer: () => answers.length > 0 && cache.created(answers.shift()),
        delete: () => living.length > 0 && events.push([living.shift(), true]),
        // No watch runs during a list, and the next one begins where the list was taken.
        event: () => !list && events.length > 0 && cache.seen(...events.shift()),
        ask() {
          if (!list) [list, events] = [[[...living], cache.mark()], []];
        },
        list() {
          if (list) cache.listed(...list);
          list = undefined;
        },
      };
      for (const step of chosen) {
        does[step]();
        for (const pod of living) assert.notEqual(cache.get(nameOf(pod))?.isDeleted, true);
      }
      while (answers.length > 0) does.answer();
      for (const step of ['list', 'ask', 'list']) does[step]();
      assert.deepEqual(cache.pods().map(nameOf).sort(), living.map(nameOf).sort());
    }),
    SEEDED,
  );
});

const node = (architecture, { taint, operatingSystem = 'linux' } = {}) => ({
  spec: { taints: taint ? [{ key: taint, effect: 'NoSchedule' }] : [] },
  status: {
    nodeInfo: { architecture, operatingSystem },
    allocatable: { cpu: '1900m', memory: '1048576Ki', pods: '110' },
  },
});

test('a cluster offers its untainted Linux nodes of the commonest architecture, within the quota', () => {
  const nodes = usableNodes([
    node('amd64'),
    node('amd64', { taint: 'node-role.kubernetes.io/control-plane' }),
    node('amd64', { operatingSystem: 'windows' }),
    node('arm64'),
    node('arm64', { taint: 'node.kubernetes.io/not-ready' }),
  ]);
  const whole = { architecture: 'arm64', cpus: 3.8, memory: 2 ** 31, pods: 220, nodes: 2, ranges: [] };
  assert.deepEqual(capacityOf(nodes, []), whole);
  const quotas = [
    { spec: { hard: { 'requests.cpu': '500m' } } },
    { spec: { hard: { pods: '1' }, scopes: ['BestEffort'] } },
  ];
  assert.deepEqual(capacityOf(nodes, quotas), { ...whole, cpus: 0.5 });
  assert.throws(() => usableNodes([]), /no Linux node/);
  assert.deepEqual(usableNodes([node('amd64'), ...nodes], 'amd64'), [node('amd64')], 'a host keeps its architecture');
});

test('what may be made after its removal is deleted once more, when it appears or can no longer come', () => {
  const unconfirmed = new UnconfirmedCreates();
  for (const name of ['wanted', 'pod', 'secret']) unconfirmed.add(name);
  for (const name of ['pod', 'secret', 'certain']) unconfirmed.removed(name, 0);
  const dueAt = (now) => unconfirmed.takeDue((name) => name !== 'secret', now);
  assert.deepEqual([1, 2, SETTLED_AFTER_MS, 2 * SETTLED_AFTER_MS].map(dueAt), [['pod'], [], ['secret'], []]);
});

test('a kubelet’s figures are taken only for instances of the namespace, and only whole', () => {
  const line = (metric, container, namespace, pod, value) =>
    `container_${metric}{container="${container}",namespace="${namespace}",pod="${pod}"} ${value} 5000`;
  const both = (...labels) => [
    line('cpu_usage_seconds_total', ...labels, 0.25),
    line('memory_working_set_bytes', ...labels, '1.5e+06'),
  ];
  const metrics = [
    ...both('instance', 'edgetide', 'ours'),
    ...both('sidecar', 'edgetide', 'injected'),
    ...both('instance', 'other', 'theirs'),
    both('instance', 'edgetide', 'new')[0],
  ];
  assert.deepEqual(
    [...consumptionIn(metrics.join('\n'), 'edgetide')],
    [['ours', { cpuSeconds: 0.25, memory: 1_500_000, takenAt: 5000 }]],
  );
});

test('a Pod that waits for a pull, or for a node to be cleared, is not given up', () => {
  const conditions = [{ type: 'PodScheduled', reason: 'Unschedulable', message: 'no room' }];
  assert.match(obstacleIn({ status: { conditions } }).message, /No node can take it: no room\./);
  assert.equal(obstacleIn({ status: { conditions, nominatedNodeName: 'a' } }), undefined);
  const pulling = { reason: 'Pulling' };
  const pulled = { reason: 'Pulled', message: 'Successfully pulled image "a" in 1.5s (1m2.5s including waiting).' };
  assert.deepEqual([[], [pulling], [pulling, pulled]].map(pullMsIn), [undefined, 0, 62_500]);
  assert.equal(whyStillPending({}, [pulling]), 'its image is still being pulled');
  assert.equal(whyStillPending({}, []), 'no scheduler has placed it');
});

test('a Pod whose start a restart cut short is given up, since its registry’s login was not kept', async () => {
  const spec = guestSpec({ runtime: 'docker', image: 'web' });
  const record = { ...createRecord('web-1', readyCommand(spec), 0), stage: 'booting' };
  const list = async () => [{ id: 'web-1', running: true }];
  const [pod] = await adopt([record], [{ runtime: 'kubernetes', list }]);
  assert.equal(pod.reason, 'Its agent restarted while its Pod was starting.');
  assert.deepEqual(await adopt([record], [{ runtime: 'docker', subnet: {}, list }]), [record]);
});
