import type { LogLevel } from './options.ts';

/** One line of the log. Its fields are always picked by name, so that no secret comes along inside an object. */
export interface Entry {
  level: LogLevel;
  /** What kind of thing happened, for a program to select on. */
  event: string;
  /** Stands alone, since the text format shows no fields. */
  msg: string;
  [field: string]: string | number | boolean | null | undefined;
}

export type Log = (entry: Entry) => void;
