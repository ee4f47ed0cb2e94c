import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { detectProcesses } from '../../agent/drivers/process/index.ts';
import { tailOfFile, trimLog } from '../../agent/system/log-file.ts';
import { parseStat } from '../../agent/system/procfs.ts';
import { countSockets, parseSockets } from '../../agent/system/sockets.ts';
import { guestSpec } from '../support/samples.ts';
import { pidOfInstance, processesWith, scratchDir, sparePort, takenPort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { driverContract, STUBBORN } from './driver-contract.ts';

const root = scratchDir();
const open = (agent) => detectProcesses()({ agentId: `${root}${agent}`, dataDir: join(root, agent) });

driverContract(
  'process',
  () => ({
    open,
    serving: guestSpec(),
    stubborn: guestSpec({ command: ['sh', '-c', STUBBORN] }),
    crashing: guestSpec({ command: ['sh', '-c', 'echo boom >&2; exit 3'] }),
    answers: ({ address, spec }) =>
      fetch(`http://${address}:${spec.port}/`, { method: 'HEAD', signal: AbortSignal.timeout(1000) }).then(
        ({ ok }) => ok,
        () => false,
      ),
    async connect({ address, spec }) {
      const socket = connect(spec.port, address);
      await once(socket, 'connect');
      return () => socket.destroy();
    },
    kill: ({ id }) => process.kill(pidOfInstance(id), 'SIGKILL'),
  }),
  { hasSignals: true },
);

async function run(t, id, changes) {
  const driver = await open('other');
  t.after(() => driver.remove(id));
  await driver.start({ id, address: driver.subnet.addresses[0], spec: guestSpec(changes) });
  return driver;
}

test('a process gets $(NAME) filled in, and none of the agent’s own environment', async (t) => {
  process.env.AGENT_SECRET = 'hidden';
  const driver = await run(t, 'words', {
    command: ['sh', '-c', 'echo "$0 $1 [$AGENT_SECRET]"', '$(PORT)', '$(constructor)'],
    port: 10_001,
  });
  await driver.exited('words', t.signal);
  assert.equal(await driver.logs('words', 5), '10001 $(constructor) []\n');
});

test('removal ends the whole process group, even one that ignores SIGTERM', async (t) => {
  const id = `stubborn-${process.pid}`;
  const driver = await run(t, id, { command: ['sh', '-c', 'trap "" TERM; sleep 100 & sleep 100'] });
  await until('it has children', () => processesWith(`EDGETIDE_INSTANCE=${id}`).length >= 2);
  await driver.remove(id, 0.2);
  assert.deepEqual(processesWith(`EDGETIDE_INSTANCE=${id}`), []);
});

test('removal waits for threads that outlive the first one, since they hold the port', async (t) => {
  const script = [
    'import ctypes, os, signal, socket, threading, time',
    'signal.signal(signal.SIGTERM, signal.SIG_IGN)',
    'server = socket.create_server((os.environ["HOST"], int(os.environ["PORT"])))',
    'threading.Thread(target=time.sleep, args=[60]).start()',
    'print(os.getpid(), flush=True)',
    'ctypes.CDLL(None).pthread_exit(None)',
  ].join('\n');
  const port = sparePort();
  const driver = await run(t, 'threads', { command: ['python3', '-c', script], port });
  const pid = await until('it listens', async () => Number(await driver.logs('threads', 1)));
  await until('its first thread has ended', () => readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z '));
  await driver.remove('threads', 0.2);
  await assert.doesNotReject(run(t, 'next', { port }));
});

test('a process ID that has passed to another process is not taken for the instance', async (t) => {
  const id = `bystander-${process.pid}`;
  const driver = await run(t, id, { command: ['sleep', '100'] });
  const identity = join(root, 'other/processes', id, 'identity');
  await until('it runs', () => statSync(identity, { throwIfNoEntry: false })?.size > 60);
  const recorded = readFileSync(identity, 'utf8');
  mkdirSync(join(root, 'other/processes/earlier'));
  writeFileSync(
    join(root, 'other/processes/earlier/identity'),
    recorded.replace(` ${parseStat(recorded.split('\n')[1]).startTime} `, ' 1 '),
  );
  await driver.remove('earlier');
  assert.deepEqual(await driver.list(), [{ id, running: true }]);
  assert.ok(pidOfInstance(id));
});

test('a port that a stranger holds on every address is named, not probed', async (t) => {
  await assert.rejects(
    run(t, 'clash', { port: await takenPort(t, '0.0.0.0') }),
    /already in use.*`port` in the service/,
  );
});

test('a long log is cut down to its end', async () => {
  const path = join(root, 'long.log');
  writeFileSync(path, `${'old line\n'.repeat(1_000_000)}last line\n`);
  await trimLog(path);
  assert.equal(statSync(path).size, 2 ** 20);
  assert.equal(await tailOfFile(path, 2), 'old line\nlast line\n');
});

test('a log that grows while it is read gives no stray byte of its next line', async () => {
  // A file in /proc has a size of 0 and yet has content, like a log that gets its first line just then.
  assert.equal(await tailOfFile('/proc/self/stat', 1), '');
});

test('connections count while the kernel may still hold data for them, over IPv4 and mapped IPv6', () => {
  const row = (local, state) => `   0: ${local}:0050 0100007F:D431 ${state} 00000000:00000000`;
  const mapped = '0000000000000000FFFF00000201000A';
  const rows = [
    row('0201000A', '01'),
    row('0201000A', '04'),
    row(mapped, '01'),
    row('0201000A', '0A'),
    row('0201000A', '06'),
    row('0301000A', '01'),
  ];
  assert.equal(countSockets(parseSockets(rows.join('\n')), '10.0.1.2', 80), 3);
});
