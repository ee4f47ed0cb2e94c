import { instantsAt } from '../../../lib/model/time-zone.ts';
import { readDate, splitTime } from './dates.ts';
import type { TraceSource } from './source.ts';

/** The time comes early in a line, so the rest need not be kept, however long a request made it. */
export const KEPT_CHARACTERS = 2048;

export interface LogFormat {
  /** Its first group that matches is the time. */
  stamp: RegExp;
  /** What a line of the log's head must also hold, to tell the log from a table. */
  sign?: RegExp;
  /** The sign is in a header, and not beside a time. Lines that start with # are then no requests. */
  hasHeader?: boolean;
  isLocal?: boolean;
}

const FORMATS: LogFormat[] = [
  // Apache's %t and nginx's $time_local, or $time_iso8601 in their place.
  {
    stamp:
      /\[(\d\d?\/\p{L}{3,4}\/\d{4}:\d\d:\d\d:\d\d[.\d]{0,10} [-+]\d\d:?\d\d)\]|\[(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[-+]\d\d:?\d\d))\] "/u,
    sign: /\] .*"/,
  },
  // HAProxy's HTTP and TCP logs.
  { stamp: /:\d+ \[(\d\d\/[A-Za-z]{3}\/\d{4}:\d\d:\d\d:\d\d)\.\d{3}\] /, isLocal: true },
  // Amazon's application and classic load balancers.
  { stamp: /^(?:\w+ )?(\d{4}-\d\d-\d\dT[\d:]{8})\.\d{6}Z \S+ \S+:\d+ / },
  // Caddy's JSON.
  { stamp: /"ts":(\d{10})[.\d]*,"logger":"http\.log\.access/ },
  // The W3C's extended format, whose times are in UTC.
  { stamp: /^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) /, sign: /^#Fields: date time /, hasHeader: true },
];

/** Returns the format of the access log that starts like this, if it is one. */
export function logFormatOf(head: string): LogFormat | undefined {
  const lines = head.split(/[\r\n]+/, 50).map((line) => line.slice(0, KEPT_CHARACTERS));
  return FORMATS.find(({ stamp, sign = stamp, hasHeader }) =>
    lines.some((line) => sign.test(line) && (hasHeader || stamp.test(line))),
  );
}

/** Returns a function from a line to its Unix milliseconds. It caches the last time and date, which lines repeat. */
export function createStampReader(source: TraceSource, format: LogFormat): (line: string) => number | undefined {
  const zone = format.isLocal ? source.options.timeZone : undefined;
  if (format.isLocal && !zone)
    source.notes.push('The times have no zone and are read as UTC. If they are local, add --time-zone.');
  let last: { stamp?: string; date?: string; midnight?: number; time?: number } = {};
  // In autumn's repeated hour, a line belongs to the pass that is nearer to the line before it.
  const distance = (time: number): number => Math.abs(time - (last.time ?? 0));
  const placed = (time: number): number | undefined =>
    zone ? [...instantsAt(zone, time)].sort((a, b) => distance(a) - distance(b))[0] : time;

  return (line) => {
    const match = format.stamp.exec(line);
    const stamp = match?.[1] ?? match?.[2];
    if (stamp === undefined) return undefined;
    if (stamp === last.stamp) return last.time;
    if (/^\d+$/.test(stamp)) return Number(stamp) * 1000;
    const { date = '', clock = 0, offset = 0 } = splitTime(stamp) ?? {};
    const midnight = date === last.date ? last.midnight : readDate(date)?.ymd;
    last = { stamp, date, midnight, time: midnight === undefined ? undefined : placed(midnight + clock - offset) };
    return last.time;
  };
}
