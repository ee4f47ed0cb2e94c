// All in usual errors. One spike, however tall, counts as CLIP and so is no change; four misses in a row can be.
const SLACK = 1;
const CLIP = 4;
const ALARM = 10;

/** One side of a cumulative-sum test: evidence that the level has moved, and the values since it began to gather. */
interface Side {
  evidence: number;
  sum: number;
  count: number;
}

export interface ChangeTest {
  up: Side;
  down: Side;
}

const QUIET: Side = { evidence: 0, sum: 0, count: 0 };
export const NO_CHANGE: ChangeTest = { up: QUIET, down: QUIET };

function gather(side: Side, miss: number, value: number): Side {
  const evidence = side.evidence + Math.min(miss, CLIP) - SLACK;
  return evidence > 0 ? { evidence, sum: side.sum + value, count: side.count + 1 } : QUIET;
}

/** `miss` is how far the value is from the level, in usual errors. `newLevel` is set at a change point. */
export function testForChange(test: ChangeTest, miss: number, value: number): { test: ChangeTest; newLevel?: number } {
  const [up, down] = [gather(test.up, miss, value), gather(test.down, -miss, value)];
  const moved = [up, down].find(({ evidence }) => evidence > ALARM);
  return moved ? { test: NO_CHANGE, newLevel: moved.sum / moved.count } : { test: { up, down } };
}
