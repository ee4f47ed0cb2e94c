import type { z } from 'zod';
import { numberBetween, wholeNumber } from '../../lib/model/fields.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';

export interface Range {
  least: number;
  most: number;
  whole?: boolean;
}

/** The limits of numeric settings, which a node and its form both hold to. */
export const RANGES = {
  goal: { least: 0.001, most: 50 },
  hold: { least: 0, most: 86_400 },
  margin: { least: 0, most: 100 },
  coreCount: { least: 1, most: MOST_REPLICAS, whole: true },
  warmUp: { least: 0, most: 1_000_000, whole: true },
  speed: { least: 0.01, most: 1_000_000 },
  patience: { least: 0.1, most: 3600 },
  hours: { least: 0.001, most: 87_600 },
  maxSilence: { least: 1, most: 1e9 },
  port: { least: 1, most: 65_535, whole: true },
} as const satisfies Record<string, Range>;

export function within({ least, most, whole }: Range): z.ZodNumber {
  return (whole ? wholeNumber : numberBetween)(least, most);
}
