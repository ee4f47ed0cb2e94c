import type { Lifetime } from './lifetimes.ts';

export const SERVICE = 'race';

/** What both contenders are given. */
export interface Course {
  image: string;
  max: number;
  /** The folder for their records. */
  output: string;
}

/** A contender with one instance ready. */
export interface Racer {
  /** Of its HAProxy. */
  url: string;
  /** Ends its records, and gives its instances with their median times to start and to stop. */
  finish(): Promise<{ lifetimes: Lifetime[]; startMs: number; stopMs: number }>;
}
