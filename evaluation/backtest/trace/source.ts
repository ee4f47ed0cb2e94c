import type { TraceOptions } from './options.ts';

/** The file being read: what its reader was told, and what the reader has to tell. */
export interface Source {
  path: string;
  options: TraceOptions;
  notes: string[];
}

/** Gaps included, so that one mistyped year cannot fill the memory. */
export const MAX_TRACE_ROWS = 1_100_000;

/** As notes and messages give a time. */
export function timeText(unixMs: number): string {
  return new Date(unixMs).toISOString().replace('.000Z', 'Z');
}
