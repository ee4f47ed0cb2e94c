export const VALUE_KINDS = ['count', 'rate', 'counter', 'rows'] as const;
export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;
export const DECIMAL_MARKS = ['point', 'comma'] as const;

type ValueKind = (typeof VALUE_KINDS)[number];
export type DateOrder = (typeof DATE_ORDERS)[number];
export type DecimalMark = (typeof DECIMAL_MARKS)[number];

/** Settles what a file leaves unclear. Each option but `logInterval` and `isCpu` is a command-line flag. */
export interface TraceOptions {
  /** In seconds: the step of a log or a single column, or the one to sum rows into. */
  interval?: number;
  /** IANA name, for times without a zone. */
  timeZone?: string;
  /** The name of a column or series, or a part of it, or `sum` for all of them. */
  series?: string;
  /** Requests in each row's interval, requests per second, or a running total. With `rows`, each row is one request. */
  values?: ValueKind;
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
  /** In seconds: a longer silence in a log is a gap, not zero demand. */
  maxSilence?: number;
  /** In seconds: the step of a log when no `interval` is given. */
  logInterval?: number;
  /** The values are millicores, so rows that share an interval are averaged. */
  isCpu?: boolean;
}
