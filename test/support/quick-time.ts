import { setTimeout as sleep } from 'node:timers/promises';
import { THIS_MACHINE } from '../../agent/platform.ts';
import { pause, sleep as sleepOn } from '../../lib/support/clock.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { startBench } from './bench.ts';

const STEP_MS = 20;
const SKIP_MS = 200;
// A stall of the test's process must not use up a probe's time.
const LONGEST_STEP_MS = 250;
const LONGEST_WAIT_MS = 300_000;

/**
 * A bench of real processes, whose time keeps pace with real time until the test skips ahead. It does not skip
 * while a probe waits for its answer, unless the test has set `isHung`.
 */
export async function startQuickBench(t, options = {}) {
  const clock = new VirtualClock();
  let [probes, skips, isOver] = [0, 0, false];
  const probe = async (target, signal, onConnect) => {
    probes++;
    await THIS_MACHINE.probe(target, signal, onConnect).finally(() => probes--);
    if (quick.answerDelay > 0) await sleepOn(1000 * quick.answerDelay, signal, clock);
  };
  const skipping = async (wait) => {
    skips++;
    return wait().finally(() => skips--);
  };
  const quick = {
    isHung: false,
    /** In seconds: how long each good answer to a probe takes to reach its agent. */
    answerDelay: 0,
    skip: (seconds) => skipping(() => pause(1000 * seconds, undefined, clock)),
    skipUntil: (what, check) =>
      skipping(async () => {
        for (const deadline = clock.monotonic() + LONGEST_WAIT_MS; clock.monotonic() < deadline; ) {
          const result = check();
          if (result) return result;
          await pause(SKIP_MS, undefined, clock);
        }
        throw new Error(`Gave up waiting until ${what}`);
      }),
  };
  const maySkip = () => skips > 0 && (probes === 0 || quick.isHung);
  const passTime = async () => {
    while (!isOver) {
      const began = performance.now();
      if (maySkip()) await clock.run(SKIP_MS, () => !maySkip());
      else
        await sleep(skips > 0 ? 2 : STEP_MS).then(() =>
          clock.run(Math.min(performance.now() - began, LONGEST_STEP_MS)),
        );
    }
  };
  void passTime();
  const platform = { ...THIS_MACHINE, clock, probe };
  try {
    return Object.assign(await startBench(t, { ...options, clock, agent: { platform } }), { time: quick });
  } finally {
    // This follows the bench's own hook, since its agents need time to stop their instances.
    t.after(() => {
      isOver = true;
    });
  }
}
