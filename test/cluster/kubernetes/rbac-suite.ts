import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { examineHost } from '../../../agent/doctor/examine-host.ts';
import { until } from '../../support/until.ts';
import { ACCOUNT, run, SHIPPED } from './site.ts';

const USER = `system:serviceaccount:${ACCOUNT.namespace}:${ACCOUNT.name}`;
// Asked of the kubelet, and so not in the API server's record.
const METRICS = 'get nodes/metrics';

const grantsIn = ({ rules = [] }) =>
  rules.flatMap(({ resources, verbs }) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)));
const shipped = parseAllDocuments(SHIPPED).map((document) => document.toJS());
const GRANTS = shipped.flatMap(grantsIn).sort();

/** The shipped account, roles and bindings under another name, without one grant. */
function accountWithout(grant, name) {
  const kept = shipped.filter(({ kind }) => kind !== 'Namespace' && kind !== 'Secret');
  return JSON.parse(JSON.stringify(kept).replaceAll(ACCOUNT.name, name)).map((object) => {
    if (!object.rules) return object;
    const rest = grantsIn(object).flatMap((each) => (each === grant ? [] : [each.split(' ')]));
    return {
      ...object,
      rules: rest.map(([verb, resource]) => ({ apiGroups: [''], resources: [resource], verbs: [verb] })),
    };
  });
}

export function rbacSuite(site) {
  test('the tests above used every grant, and were refused nothing', () => {
    const requests = readFileSync(site().cluster.auditLog, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(
        ({ user, objectRef }) =>
          user.username === USER && objectRef && objectRef.resource !== 'selfsubjectaccessreviews',
      );
    const used = requests.map(
      ({ verb, objectRef: { resource, subresource } }) => `${verb} ${resource}${subresource ? `/${subresource}` : ''}`,
    );
    assert.deepEqual([...new Set([...used, METRICS])].sort(), GRANTS);
    assert.deepEqual(
      requests.filter(({ annotations }) => annotations['authorization.k8s.io/decision'] !== 'allow'),
      [],
    );
  });

  test('without any one grant the agent names it and does not start, or else says that it cannot measure', async () => {
    const { cluster, open, server } = site();
    const items = GRANTS.flatMap((grant, at) => accountWithout(grant, `lesser-${at}`));
    await cluster.apply({ apiVersion: 'v1', kind: 'List', items }, '--server-side');
    for (const [at, grant] of GRANTS.entries()) {
      const kubeconfig = await cluster.kubeconfigFor({ ...ACCOUNT, name: `lesser-${at}` }, server);
      const opening = open('lesser', { kubeconfig });
      if (grant === METRICS) assert.deepEqual((await opening).offer().lacks, ['pause', 'pull-ahead', 'usage']);
      else await assert.rejects(opening, new RegExp(`the account may not ${grant}\\. Apply deploy/kubernetes.yaml`));
    }
    assert.deepEqual((await open()).offer().lacks, ['pause', 'pull-ahead']);
  });

  test('the account has no rights in another namespace', async () => {
    await assert.rejects(
      site().open('astray', { namespace: 'default' }),
      /namespace default, the account may not create pods/,
    );
  });

  test('doctor and a start both say that a restricted namespace takes no Pod', async (t) => {
    const { kubectl, kubeconfig, open, nginx } = site();
    const enforce = (level) =>
      kubectl('label', '--overwrite', 'namespace/edgetide', `pod-security.kubernetes.io/enforce=${level}`);
    await enforce('restricted');
    t.after(() => enforce('baseline'));
    const findings = await until('doctor objects', async () => {
      const { findings: found } = await examineHost({ runtime: 'kubernetes', kubeconfig });
      return found[0].status === 'fail' && found;
    });
    assert.match(JSON.stringify(findings), /enforces the Pod Security Standard `restricted`.*`baseline`/);
    await assert.rejects(run(t, await open('barred'), 'web-1', nginx()), /violates PodSecurity.*`baseline` standard/);
  });

  test('a new quota caps what the host offers, and its refusal says what to do', async (t) => {
    const { kubectl, get, open, nginx } = site();
    const driver = await open('rationed');
    await kubectl('create', 'quota', 'small', '--hard=pods=3,limits.memory=100Mi');
    await until('the quota is in force', async () => (await get('quota/small')).status.used);
    await assert.rejects(run(t, driver, 'web-1', nginx()), /must specify limits.memory.* Give the build `resources`/);
    await assert.rejects(
      run(t, driver, 'web-2', nginx({ memory: 2 ** 30 })),
      /exceeded quota.* Raise the namespace’s quota/,
    );
    await until('the host has shrunk', () => driver.offer().addresses === 3);
    assert.equal(driver.offer().hardware.memory, 100 * 2 ** 20);
  });
}
