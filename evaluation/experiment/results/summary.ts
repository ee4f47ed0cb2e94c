import type { Quantities } from './labels.ts';
import { type Point, pointsOf } from './points.ts';
import { type Provenance, RESULT_FORMAT, type Result, type Run } from './result.ts';

export type { Point } from './points.ts';
export type { Stats } from './stats.ts';

export interface Failure extends Pick<Run, 'number' | 'repetition' | 'condition'> {
  error: string;
}

/** The content of summary.json. */
export interface Summary extends Provenance {
  format: number;
  began: number;
  ended: number;
  interrupted: boolean;
  /** With the warm-ups. A run is either done or failed. */
  runs: { planned: number; done: number; failed: number };
  failures: Failure[];
  warnings: string[];
  quantities: Quantities;
  points: Point[];
}

export function summarize(result: Result, points: Point[] = pointsOf(result)): Summary {
  const { name, scenario, quick, seed, versions, hosts, images, notes } = result;
  const { began, ended, interrupted, planned, runs, quantities } = result;
  const failures = runs.flatMap(({ number, repetition, condition, error }) =>
    error === undefined ? [] : [{ number, repetition, condition, error }],
  );
  return {
    format: RESULT_FORMAT,
    ...{ name, scenario, quick, seed, versions, hosts, images, notes, began, ended, interrupted },
    runs: { planned, done: runs.length - failures.length, failed: failures.length },
    failures,
    warnings: [...new Set(runs.flatMap((run) => run.warnings))],
    quantities,
    points: points.map(({ labels, failed, metrics }) => ({ labels, failed, metrics })),
  };
}
