import { readDate } from './date.ts';
import { spell } from './spelling.ts';

/** The time comes early in a line, so the rest need not be kept, however long a request made it. */
const KEPT_CHARACTERS = 2048;
/** Apache's %t and nginx's $time_local, or $time_iso8601 in their place. */
const STAMP =
  /\[(\d\d?\/\p{L}{3,4}\/\d{4}:\d\d:\d\d:\d\d[.\d]{0,10} [-+]\d\d:?\d\d)\]|\[(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[-+]\d\d:?\d\d))\] "/u;

export function looksLikeLog(head: string): boolean {
  return head.split(/[\r\n]+/, 50).some((line) => STAMP.test(line) && /\] .*"/.test(line.slice(0, KEPT_CHARACTERS)));
}

/** The starts of the lines, many at a time. */
export async function* lineBatches(chunks: AsyncIterable<Buffer> | Buffer[]): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let [unfinished, endedInReturn] = ['', false];
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    const lines = (unfinished + (endedInReturn ? text.replace(/^\n/, '') : text)).split(/\r\n?|\n/);
    endedInReturn = text.endsWith('\r');
    // Rotation by truncating leaves a run of NUL before the first line.
    unfinished = (lines.pop() ?? '').replace(/^\0+/, '').slice(0, KEPT_CHARACTERS);
    yield lines;
  }
  yield [unfinished];
}

/** Gives the Unix milliseconds of a line. It remembers the last time and date, which most lines repeat. */
export function createStampReader(): (line: string) => number | undefined {
  let last: { stamp?: string; date?: string; midnight?: number; time?: number } = {};
  return (line) => {
    const match = STAMP.exec(line);
    const stamp = match?.[1] ?? match?.[2];
    if (stamp === undefined) return undefined;
    if (stamp === last.stamp) return last.time;
    const { date = '', clock = 0, offset = 0 } = spell(stamp) ?? {};
    const midnight = date === last.date ? last.midnight : readDate(date)?.ymd;
    last = { stamp, date, midnight, time: midnight === undefined ? undefined : midnight + clock - offset };
    return last.time;
  };
}
