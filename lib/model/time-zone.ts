import { EdgetideError } from './errors.ts';
import { DAY_MS } from './units.ts';
import { quote } from './validate.ts';

const MOST_CACHED_DAYS = 4096;

/** The offsets of one UTC day. No zone changes its clocks twice in a day. */
interface Day {
  before: number;
  after: number;
  changesAt: number;
}

interface Zone {
  format: Intl.DateTimeFormat;
  days: Map<number, Day>;
}

const zones = new Map<string, Zone>();

/** Returns the IANA name of a time zone, given in any case in a flag or a form. */
export function parseTimeZone(name: unknown): string {
  try {
    if (typeof name === 'string') return formatFor(name.trim()).resolvedOptions().timeZone;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  const remedy = 'Use an IANA name such as Europe/Athens, America/New_York or UTC.';
  throw new EdgetideError('invalid', `There is no time zone ${quote(name)}.`, remedy);
}

/** Returns the zone's offset at a time, in milliseconds east of UTC. */
export function offsetAt(timeZone: string, unixMs: number): number {
  if (timeZone === 'UTC') return 0;
  const { format, days } = zoneNamed(timeZone);
  const index = Math.floor(unixMs / DAY_MS);
  let day = days.get(index);
  if (!day) {
    if (days.size >= MOST_CACHED_DAYS) days.clear();
    day = offsetsOfDay(format, index * DAY_MS);
    days.set(index, day);
  }
  return unixMs < day.changesAt ? day.before : day.after;
}

/**
 * Returns the Unix times, oldest first, at which the zone's clocks show `wallClock`, which is written as if it were
 * UTC. There are two in the hour that repeats in autumn, and none in the hour that spring skips.
 */
export function instantsAt(timeZone: string, wallClock: number): number[] {
  const offsets = new Set([offsetAt(timeZone, wallClock - DAY_MS), offsetAt(timeZone, wallClock + DAY_MS)]);
  return [...offsets].map((offset) => wallClock - offset).filter((at) => at + offsetAt(timeZone, at) === wallClock);
}

function zoneNamed(name: string): Zone {
  let zone = zones.get(name);
  if (!zone) {
    zone = { format: formatFor(parseTimeZone(name)), days: new Map() };
    zones.set(name, zone);
  }
  return zone;
}

function formatFor(timeZone: string): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
}

function offsetsOfDay(format: Intl.DateTimeFormat, start: number): Day {
  let [early, late] = [start, start + DAY_MS];
  const [before, after] = [readOffset(format, early), readOffset(format, late)];
  while (before !== after && late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (readOffset(format, middle) === before) early = middle;
    else late = middle;
  }
  return { before, after, changesAt: late };
}

function readOffset(format: Intl.DateTimeFormat, unixMs: number): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /GMT([-+\u2212])(\d\d):(\d\d)(?::(\d\d))?/.exec(format.format(unixMs)) ?? [];
  const size = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000;
  return sign === '+' || size === 0 ? size : -size;
}
