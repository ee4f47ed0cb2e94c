import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { can, pausable } from '../../agent/drivers/driver.ts';
import { lacks } from '../../lib/model/offer.ts';
import { until } from '../support/until.ts';

const never = new AbortController().signal;

/** A script that says so when it is asked to stop, works for 4 s more, and never ends. */
export const STUBBORN = 'trap "echo asked; sleep 4; echo finished" TERM; echo begun; while :; do sleep 0.1; done';

/**
 * What every driver must do. `setting()` gives:
 * - `open(agent)`: the driver of the agent so named, as after that agent's restart;
 * - `serving`: a spec that prints its GREETING and then serves HTTP; `crashing`: one that prints "boom" and exits with 3;
 * - `stubborn`: one that runs STUBBORN, for a driver that `hasSignals`;
 * - `answers(launch)`, `connect(launch)` (resolves to a function that hangs up, unless it has) and `kill(launch)`, all
 *   from outside;
 * - `uncounted`, on a host that lacks what counting connections needs; `unseen`, where instances' sockets are elsewhere.
 *
 * A driver that cannot pause must say so in its offer.
 */
export function driverContract(name, setting, { hasSignals = false } = {}) {
  let launches = 0;
  async function start(t, driver, spec) {
    const launch = {
      id: `web-${randomBytes(4).toString('hex')}`,
      address: driver.subnet?.addresses[launches++] ?? '',
      spec,
    };
    t.after(() => driver.remove(launch.id));
    await driver.pull(spec, never);
    const placed = await driver.start(launch);
    return { ...launch, address: placed?.address ?? launch.address };
  }
  async function serve(t, changes = {}) {
    const driver = await setting().open('first');
    const launch = await start(t, driver, { ...setting().serving, ...changes });
    await until('it answers', () => setting().answers(launch), setting().patience);
    return { driver, launch };
  }

  test(`${name}: an instance answers at its own address, and is gone without trace once removed, even twice`, async (t) => {
    const { driver, launch } = await serve(t);
    assert.deepEqual(await driver.list(), [{ id: launch.id, running: true }]);
    await driver.remove(launch.id);
    await driver.remove(launch.id);
    assert.deepEqual(await driver.list(), []);
    assert.equal(await setting().answers(launch), false);
    assert.equal(await driver.logs(launch.id, 10), '');
    assert.equal(await driver.consumption(launch.id), undefined);
  });

  test(`${name}: an instance gets its environment as plain text, and its output and use can be read`, async (t) => {
    const greeting = setting().greeting ?? `a "b" $(id) 'c';<d>&`;
    const { driver, launch } = await serve(t, { env: { GREETING: greeting } });
    await until('it has greeted', async () => (await driver.logs(launch.id, 1000)).includes(`GREETING=${greeting}`));
    assert.equal((await driver.logs(launch.id, 1)).trimEnd().split('\n').length, 1);
    const { cpuSeconds, memory } = await until('it has figures', () => driver.consumption(launch.id));
    assert.ok(cpuSeconds > 0 && memory > 100_000, `${cpuSeconds} s, ${memory} bytes`);
  });

  test(`${name}: a paused instance answers nothing until it is resumed, even twice, and can be removed as it is`, async (t) => {
    const { driver, launch } = await serve(t);
    assert.equal(lacks(driver.offer(), 'pause'), !can(driver, 'pause'));
    if (!can(driver, 'pause')) {
      assert.throws(() => pausable(driver), /cannot pause/);
      assert.equal(await setting().answers(launch), true);
      return;
    }
    await driver.pause(launch.id);
    await driver.pause(launch.id);
    assert.equal(await setting().answers(launch), false);
    assert.deepEqual(await driver.list(), [{ id: launch.id, running: true }]);
    await driver.resume(launch.id);
    await driver.resume(launch.id);
    await until('it answers again', () => setting().answers(launch), setting().patience);
    await driver.pause(launch.id);
    await driver.remove(launch.id);
    assert.deepEqual(await driver.list(), []);
  });

  if (hasSignals) {
    test(`${name}: an instance is asked to stop, even while paused, and killed only when its time is up`, async (t) => {
      const driver = await setting().open('first');
      const [patient, hasty] = [await start(t, driver, setting().stubborn), await start(t, driver, setting().stubborn)];
      const hasSaid = ({ id }, word) => until(`it is ${word}`, async () => (await driver.logs(id, 10)).includes(word));
      await Promise.all([hasSaid(patient, 'begun'), hasSaid(hasty, 'begun')]);
      if (can(driver, 'pause')) await driver.pause(patient.id);
      const removal = driver.remove(patient.id);
      await hasSaid(patient, 'asked');
      await Promise.all([driver.remove(hasty.id, 0.5), hasSaid(patient, 'finished')]);
      assert.deepEqual(
        (await driver.list()).map(({ id }) => id),
        [patient.id],
      );
      // A second removal may cut the first one's time short.
      await Promise.all([driver.remove(patient.id, 0), removal]);
      assert.deepEqual(await driver.list(), []);
    });
  }

  test(`${name}: a crash at start is noticed, and its output kept`, async (t) => {
    const driver = await setting().open('first');
    const { id } = await start(t, driver, setting().crashing);
    assert.match(await driver.exited(id, never), setting().crashWords ?? /exited with code 3/);
    assert.match(await driver.logs(id, 50), /boom/);
    assert.deepEqual(await driver.list(), [{ id, running: false }]);
  });

  test(`${name}: after a restart an agent finds its own instances, sees them die, and touches no others`, async (t) => {
    const { launch } = await serve(t);
    const stranger = await setting().open('second');
    assert.deepEqual(await stranger.list(), []);
    await stranger.remove(launch.id);

    const restarted = await setting().open('first');
    assert.deepEqual(await restarted.list(), [{ id: launch.id, running: true }]);
    const impatient = new AbortController();
    const abandoned = restarted.exited(launch.id, impatient.signal);
    impatient.abort();
    await assert.rejects(abandoned);

    const exited = restarted.exited(launch.id, never);
    await setting().kill(launch);
    assert.match(await exited, /\w/);
    await restarted.remove(launch.id);
    assert.deepEqual(await restarted.list(), []);
  });

  test(`${name}: a client shows in an instance's traffic, and is counted once`, async (t) => {
    const { driver, launch } = await serve(t);
    t.after(() => driver.countConnections([]));
    const count = async () => (await driver.countConnections([launch])).get(launch.id);
    if (setting().unseen) {
      // Not zero, which would cut a drain short.
      t.after(await setting().connect(launch));
      assert.deepEqual([await driver.traffic(launch), await count()], [undefined, undefined]);
      return;
    }
    await until('the first visit has ended', async () => !(await count())?.open);
    const [before, counted] = [await driver.traffic(launch), await count()];
    const hangUp = await setting().connect(launch);
    if ('bytes' in before)
      await until('bytes have moved', async () => (await driver.traffic(launch)).bytes > before.bytes);
    else await until('one is open', async () => (await driver.traffic(launch)).connections === 1);
    if (hangUp) await until('it counts as open', async () => (await count()).open === 1);
    await hangUp?.();
    await until('none is open', async () => !(await driver.traffic(launch)).connections && !(await count())?.open);
    assert.equal((await count())?.accepted, setting().uncounted ? undefined : counted.accepted + 1);
  });
}
