/** A written time, taken apart. */
export interface Spelling {
  /** What is left without the clock and the zone. */
  date: string;
  /** Milliseconds since midnight. */
  clock: number;
  /** Milliseconds east of UTC, if the text says. */
  offset?: number;
  /** Such as CST, which is one zone in Chicago and another in Shanghai. */
  abbreviation?: string;
}

const LONGEST_TIME = 100;
const CLOCK = String.raw`(?<!\d)(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?|(?=\s?[ap]\.?m\b))`;
const HALF = String.raw`(?:\s?(?<half>[ap])\.?m\b\.?)?`;
const OFFSET = String.raw`(?:\s?(?:UTC|GMT)?(?<sign>[-+\u2212])(?<hours>[01]?\d)(?::?(?<minutes>00|30|45))?(?!:?\d))?`;
const ZONE_NAME = String.raw`(?:\s?(?<name>Z|UTC|(?!sat|oct|okt|sept|mrt|out|set)[a-z]{1,4}T)\b(?!\.))?(?:\s?\([^()]*\)|\[[^\]]*\])?`;
const TIME_OF_DAY = new RegExp(CLOCK + HALF + OFFSET + ZONE_NAME, 'i');
const PACKED = /^(\d{8})T?(\d\d)(\d\d)?(\d\d)?(?=$|[Z+-])/;
const DOTTED_CLOCK = /(?<=\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?$/;

/** Undefined if the clock shows a time that no day has. */
export function spell(written: string): Spelling | undefined {
  if (written.length > LONGEST_TIME) return undefined;
  const text = written.includes(':') ? written : withColons(written);
  const match = TIME_OF_DAY.exec(text);
  if (!match?.groups) return { date: text, clock: 0 };
  const { hour, minute = 0, second = 0, fraction = 0, half, sign, hours, minutes = 0, name } = match.groups;
  if (Number(hour) > (half ? 12 : 24) || Number(minute) > 59 || Number(second) > 59) return undefined;
  const fullHour = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour);
  const clock = ((fullHour * 60 + Number(minute)) * 60 + Number(second)) * 1000;
  if (clock > 86_400_000) return undefined;
  const spelling: Spelling = {
    date: `${text.slice(0, match.index)} ${text.slice(match.index + match[0].length)}`,
    clock: clock + Math.round(Number(`0.${fraction}`) * 1000),
  };
  if (sign) spelling.offset = (sign === '+' ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  else if (name && /^(Z|UTC|GMT)$/i.test(name)) spelling.offset = 0;
  else if (name) spelling.abbreviation = name;
  return spelling;
}

/** For 20250301T143000Z and 1.3.2025 14.30. */
function withColons(text: string): string {
  return text
    .replace(PACKED, (_, date, hour, minute = '00', second = '00') => `${date} ${hour}:${minute}:${second}`)
    .replace(DOTTED_CLOCK, (_, hour, minute, second = '00') => `${hour}:${minute}:${second}`);
}
