import { plural } from '../../../lib/model/units.ts';
import type { Visit } from '../visit.ts';

export interface ClientRecord extends Visit {
  /** The planned arrival, in Unix milliseconds. */
  time: number;
  /** How late the client began, in milliseconds. */
  lag: number;
}

export interface ThreadResult {
  requests: ClientRecord[];
  /** How many of the clients ran in a thread that had almost no idle time. */
  overloaded: number;
}

const LATE_MS = 50;
const BUSY = 0.9;
/** Over a shorter time, a thread that is only doing the client's own work would look overloaded. */
const SHORTEST_JUDGED_MS = 100;
/** One garbage collection pause should not put a warning on a long load. */
const TOLERATED_SHARE = 0.05;

const SHORTAGES = [
  { codes: /: E[MN]FILE$/, of: 'file descriptors', remedy: 'raise the limit with `ulimit -n`' },
  { codes: /: EADDR(NOTAVAIL|INUSE)$/, of: 'local ports', remedy: 'widen net.ipv4.ip_local_port_range' },
];

/** Takes the milliseconds that a client's thread was active and idle while the client ran. */
export function wasOverloaded({ active, idle }: { active: number; idle: number }): boolean {
  return active + idle >= SHORTEST_JUDGED_MS && active >= BUSY * (active + idle);
}

/** Returns a warning if the figures measure the generator's limits rather than the service's. */
export function bottleneckWarning({ requests, overloaded }: ThreadResult): string | undefined {
  const signs: string[] = [];
  const remedies = new Set<string>();
  const ofAll = `of ${plural(requests.length, 'client')}`;
  const tolerated = requests.length * TOLERATED_SHARE;

  const late = requests.filter(({ lag }) => lag > LATE_MS);
  if (late.length > tolerated) {
    const worst = late.reduce((most, { lag }) => Math.max(most, lag), 0);
    signs.push(`${late.length} ${ofAll} began over ${LATE_MS} ms late, by up to ${Math.round(worst)} ms`);
  }
  if (overloaded > tolerated) signs.push(`${overloaded} ${ofAll} ran in a thread that was over ${BUSY * 100}% busy`);
  if (signs.length > 0) remedies.add('run it on a machine with more idle cores');

  for (const { codes, of, remedy } of SHORTAGES) {
    const failed = requests.filter(({ error = '' }) => codes.test(error)).length;
    if (failed === 0) continue;
    signs.push(`${failed} ${ofAll} failed because it ran out of ${of}`);
    remedies.add(remedy);
  }
  if (signs.length === 0) return undefined;
  const advice = `Lower the load, or ${[...remedies].join(' and ')}.`;
  return `The load generator was itself the bottleneck: ${signs.join('; ')}. ${advice}`;
}
