import assert from 'node:assert/strict';
import { sampleContent } from '../../evaluation/experiment/samples/content.ts';

/** What every sample does. `get(path, range)` resolves to a status and a body. */
export async function assertServesSample(get, size) {
  const content = sampleContent(size);
  assert.equal((await get('/healthz')).status, 200);
  for (const [range, status, expected] of [
    [undefined, 200, content],
    ['bytes=0-63', 206, content.subarray(0, 64)],
    ['bytes=1000-', 206, content.subarray(1000)],
    ['bytes=-10', 206, content.subarray(-10)],
    [`bytes=0-${content.length * 2}`, 206, content],
  ]) {
    const reply = await get('/content', range);
    assert.equal(reply.status, status, range);
    assert.ok(reply.body.equals(expected), `the bytes of ${range ?? 'the whole'}`);
  }
  assert.equal((await get('/content', `bytes=${content.length}-`)).status, 416);
}
