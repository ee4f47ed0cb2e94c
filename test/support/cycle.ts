import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

export const cycleDemand = (batch) => ((batch - 1) % 10 < 7 ? 100 : 20);

/** What SARIMA(0,1,0)(0,1,0)10 must have ready for a batch, once it has seen a whole cycle. */
export const sarimaCount = (batch) => (batch > 10 ? cycleDemand(batch) / 20 : undefined);

/** The paper's formula with n = 3, worked out apart from the product's code. */
export function emaCount(batch, idleBefore = false) {
  if (batch === 1) return 1;
  let average = idleBefore ? cycleDemand(1) / 2 : cycleDemand(1);
  for (let earlier = 2; earlier < batch; earlier++) average = (cycleDemand(earlier) + average) / 2;
  return Math.ceil(average / 20);
}

/** Notes the ready instances of the first service ten times a second, until it is stopped. */
export function watchReady(client) {
  const seen = [];
  let watching = true;
  const done = (async () => {
    while (watching) {
      const { services } = await client.status();
      seen.push({ time: Date.now(), ready: services[0].instances.filter(({ state }) => state === 'ready') });
      await sleep(100);
    }
  })();
  return async () => {
    watching = false;
    await done;
    return seen;
  };
}

/** No request failed, and each batch found exactly the expected instances ready before its first client. */
export async function assertCycle(client, batches, seen, expectedCount) {
  const { samples } = await client.history('web', 100);
  const { interval } = samples[0];
  // An idle interval before the first batch is an average's first value.
  const idleBefore = samples.some(({ time, demand }) => time < batches[0].time && demand === 0);
  for (const { batch, time, requests, failed, failure, instances } of batches) {
    assert.equal(requests, cycleDemand(batch));
    assert.equal(failed, 0, `batch ${batch}: ${failure}`);
    const expected = expectedCount(batch, idleBefore);
    if (expected === undefined) continue;
    const { ready } = seen.findLast((view) => view.time < time + interval * 1000);
    const inTime = ready.filter(({ readyAt }) => readyAt <= time + interval * 500);
    const found = { batch, ready: ready.length, inTime: inTime.length, served: instances };
    assert.deepEqual(found, { batch, ready: expected, inTime: expected, served: expected });
  }
}
