import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { writeKey } from '../../fleet/ha/replica/sealing-key.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { Client } from '../../lib/client/client.ts';
import { stockNodeRed } from '../access/stock-node-red.ts';
import { predictorBecomes, readyInstances, redeploy } from '../cli/demo-driver.ts';
import { edgetide, launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { orchestratorsOn } from './harness/orchestrators.ts';

const etcd = await startEtcd();
after(() => etcd.stop());

const idsOf = (instances) => instances.map(({ id }) => id).sort();

// Each has a prefix of its own, and spends most of its time waiting.
describe('with etcd', { concurrency: true }, () => {
  test('two orchestrators form leader and standby, warn of what differs, hand over, and rise above a lost epoch', async (t) => {
    const { start, argsFor, prefix, key } = orchestratorsOn(t, etcd.flags);
    // The lease is too long for the handover to be by its end.
    const a = await start('a', { flags: ['--lease', 300] });
    const agentFlags = ['--runtime', 'process', '--port', 0, '--ephemeral', '--data-dir', scratchDir()];
    const [b, agent] = await Promise.all([start('b', { flags: ['--lease', 3] }), launch(t, ['agent', ...agentFlags])]);
    await b.becomes('standby');
    assert.deepEqual([(await a.leadership()).role, (await b.leadership()).warnings], ['leader', undefined]);

    const added = await edgetide([
      'host',
      'add',
      agent.started.url,
      '--token-file',
      agent.started.tokenFile,
      '--url',
      b.url,
    ]);
    assert.equal(added.stderr, '');
    await b.client.apply(guestService({ replicas: { min: 2, max: 2 } }));
    const instances = await readyInstances(a.client, 2);

    const twinDir = scratchDir();
    writeKey(twinDir, key);
    const twin = edgetide([...argsFor('b', twinDir), '--lease', 2]);
    const change = predictorBecomes('return msg;');
    await redeploy(a.url, change);
    await until('b warns', async () => (await b.leadership()).warnings);
    assert.match((await edgetide(['status', '--url', b.url])).stdout, /a and b run different flows/);
    await redeploy(b.url, change);
    await until('a warns no more', async () => !(await a.leadership()).warnings);
    const { code, stderr } = await twin;
    assert.equal(code, 1);
    assert.match(stderr, /named b is in etcd already.*--name/);

    assert.equal(await a.stop(), 0);
    await b.becomes('leader');
    assert.equal((await b.client.nameServers()).followers[0].state, 'stopped');
    assert.deepEqual(idsOf(await readyInstances(b.client, 2)), idsOf(instances));

    // As after a restore from backups: the agent has obeyed a leader that neither etcd nor the store remembers.
    const direct = new AgentClient({
      url: agent.started.url,
      token: readFileSync(agent.started.tokenFile, 'utf8').trim(),
    });
    await direct.call('takeOver', { epoch: 50 }).finally(() => direct.close());
    await b.becomes('stalled');
    assert.match((await b.leadership()).problem, /obeys a leader of epoch 50/);
    await b.becomes('leader');
    assert.ok((await b.leadership()).epoch > 50);
    assert.match(String((await b.client.status()).warnings), /older than what its hosts run.*confirm-restore/);
    assert.deepEqual((await b.client.confirmRestore()).instances.sort(), idsOf(instances));
    assert.deepEqual(idsOf(await readyInstances(b.client, 2)), idsOf(instances));

    const published = () => etcd.ctl('get', `${prefix}election/members/b`);
    assert.doesNotMatch(await published(), /handicap/);
    await agent.stop();
    await until('b tells the others', async () => /it reaches no host/.test(await published()), 60_000, 100);

    const alone = await edgetide(['start', '--data-dir', a.dataDir, '--port', 0, '--dns-port', 0]);
    assert.equal(alone.code, 1);
    assert.match(alone.stderr, /is kept in etcd.*Start it with --etcd/);
  });

  test('a Node-RED of one’s own takes the lead from one that runs no flows, lets it past adminAuth, and resigns', async (t) => {
    const { start, prefix, key } = orchestratorsOn(t, etcd.flags);
    const port = sparePort();
    const advertiseUrl = `http://127.0.0.1:${port}`;
    const dataDir = scratchDir();
    writeKey(dataDir, key);
    const settings = {
      adminAuth: { type: 'credentials', users: [] },
      edgetide: {
        dataDir,
        dns: { port: 0 },
        etcd: { endpoints: etcd.endpoints, prefix, name: 'own', advertiseUrl, lease: 300 },
      },
    };
    const standby = await start('standby', { flags: ['--safe'] });
    await standby.becomes('leader');
    const own = await stockNodeRed(t, `...${JSON.stringify(settings)}`, port);
    await standby.becomes('standby');
    await until('the other leads', async () => !(await standby.client.status()).problem.startsWith('On own'));
    assert.equal((await standby.client.apply(guestService())).revision, 1);
    await assert.rejects(new Client(advertiseUrl, 'not-a-peer').status(), { kind: 'unauthorized' });
    assert.match((await standby.leadership()).warnings.join(), /^standby could not scale.*flows are not running/);
    // A deploy ends safe mode.
    await redeploy(standby.url, predictorBecomes('return msg;'));
    const warning = async () => (await standby.leadership()).warnings.join();
    await until('it warns', async () => /standby counts demand every 2 s and own every 30 s/.test(await warning()));
    await own.stop();
    await standby.becomes('leader');
  });
});
