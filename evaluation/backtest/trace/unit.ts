/** A value as Grafana formats it, such as `1.25K req/s`, taken apart. */
export interface Quantity {
  number: string;
  factor: number;
  /** The seconds that a rate is per. */
  per: number | undefined;
}

const FACTORS: Record<string, number> = { k: 1e3, K: 1e3, M: 1e6, Mil: 1e6, Bil: 1e9 };
const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600 };
const THINGS = 'req(?:uest)?s?|ops|c|counts?|hits|evt|msg|rd|wr|io|lookups|queries';
const PERIOD = 's(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:our|r)?';
const SUFFIX = new RegExp(
  String.raw`(?<=\d)\s?(Mil|Bil|[kKM])?\s?(?:(?:${THINGS})?(?:\s?/\s?(${PERIOD}))?|(?:req|[rqc])p([sm]))$`,
);
const RATE_HEADING = new RegExp(
  String.raw`(?:(?:^|[^a-z])(?:${THINGS})\s?/\s?|(?:^|[^a-z])per[ _-])(${PERIOD})(?![a-z])|(?<![a-z])(?:req|[rq])p([sm])(?![a-z])`,
  'i',
);

export function splitUnit(text: string): Quantity {
  const match = /\d$/.test(text) ? null : SUFFIX.exec(text);
  if (!match) return { number: text, factor: 1, per: undefined };
  const [, prefix = '', period, letter] = match;
  return { number: text.slice(0, match.index), factor: FACTORS[prefix] ?? 1, per: secondsIn(period ?? letter) };
}

/** The seconds that a series is per, if its name says: `req/s`, `hits per minute`, `sum(rate(...))`. */
export function periodNamedBy(name: string): number | undefined {
  const bare = name.replace(/\{[^{}]*\}/g, '');
  // A query with arithmetic, such as rate(x[5m]) * 60, could be in any unit.
  if (/\bi?rate\(|:i?rate\d*[smh]?\b/.test(bare)) return /[*/]/.test(bare) ? undefined : 1;
  const [, period, letter] = RATE_HEADING.exec(bare) ?? [];
  return secondsIn(period ?? letter);
}

function secondsIn(period: string | undefined): number | undefined {
  return SECONDS[period?.[0]?.toLowerCase() ?? ''];
}
