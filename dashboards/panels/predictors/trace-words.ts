import type { DATE_ORDERS, DECIMAL_MARKS, TraceOptions, VALUE_KINDS } from '../../../lib/model/trace-options.ts';

export type TraceChoice = Exclude<keyof TraceOptions, 'logInterval' | 'isCpu'>;
type Words<Values extends readonly string[]> = Record<Values[number], string>;

interface ChoiceWords {
  label: string;
  hint: string;
  /** The words for each value, if the choice is from a list. */
  values?: Record<string, string>;
  isSeconds?: boolean;
}

/** The page's words for each choice that a trace can need. */
export const TRACE_CHOICES: Record<TraceChoice, ChoiceWords> = {
  series: { label: 'Series', hint: 'The column or series that holds the demand, or “sum” for all of them.' },
  dateOrder: {
    label: 'Date order',
    hint: 'How to read a date such as 01/02/03.',
    values: { dmy: 'day first', mdy: 'month first', ymd: 'year first' } satisfies Words<typeof DATE_ORDERS>,
  },
  timeZone: { label: 'Time zone', hint: 'For times with no zone, such as Europe/Athens. Blank means UTC.' },
  values: {
    label: 'Values',
    hint: 'Requests in each row, requests per second, or a running total; or each row is one request.',
    values: { count: 'counts', rate: 'rates', counter: 'totals', rows: 'one request a row' } satisfies Words<
      typeof VALUE_KINDS
    >,
  },
  decimal: {
    label: 'Decimal mark',
    hint: 'Whether 1,234 is about a thousand (point) or about one (comma).',
    values: { point: 'point', comma: 'comma' } satisfies Words<typeof DECIMAL_MARKS>,
  },
  interval: { label: 'Interval', hint: 'The seconds that a row lasts, or that rows are summed into.', isSeconds: true },
  maxSilence: {
    label: 'Longest silence',
    hint: 'In seconds. A longer silence in a log is a gap, not zero demand.',
    isSeconds: true,
  },
};

const FLAG = /(?<=^| )(?:([Aa])dd )?--([a-z]+(?:-[a-z]+)?)(?: (SECONDS|sum|[A-Z]\w+\/\w+|\w+))?/g;

/** The trace reader's messages name the commands' flags. This names the page's fields in their place. */
export function inPageWords(message: string): string {
  return message.replace(FLAG, (whole, add: string | undefined, flag: string, next: string | undefined) => {
    const name = flag.replace(/-(.)/, (_, letter: string) => letter.toUpperCase());
    if (!Object.hasOwn(TRACE_CHOICES, name)) return whole;
    const { label, values = {} } = TRACE_CHOICES[name as TraceChoice];
    const value = next === 'sum' || next?.includes('/') ? next : new Map(Object.entries(values)).get(next ?? '');
    const verb = value ? 'choose ' : 'set ';
    const start = add === 'A' ? verb.charAt(0).toUpperCase() + verb.slice(1) : add ? verb : '';
    if (value) return `${start}“${label}: ${value}”`;
    return `${start}“${label}”${next && next !== 'SECONDS' ? ` ${next}` : ''}`;
  });
}
