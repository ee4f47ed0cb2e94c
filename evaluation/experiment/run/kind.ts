import type { Request } from '../generator/generator.ts';
import type { FigureSpec, Labels, Measure, Row } from '../results/result.ts';
import type { Destination } from '../visit.ts';
import type { Images } from './images.ts';
import type { Subject } from './subject.ts';
import type { UsageWatch } from './usage.ts';
import type { Placed } from './variants.ts';

export interface Load {
  /** In milliseconds from now. */
  arrivals: number[];
  /** Ask only for this many bytes. */
  range?: number;
}

/** What one run has to work with. */
export interface Bench {
  subject: Subject;
  images: Images;
  usage: UsageWatch;
  destination: Destination;
  signal: AbortSignal;
  /** Sends clients, and puts each on record under `labels`. */
  play(load: Load, labels?: Labels): Promise<Request[]>;
  record(row: Row): void;
  warn(...warnings: string[]): void;
}

/** One combination of a scenario's factors. */
export interface Case {
  condition: Labels;
  placed: Placed[];
  /** Whether an image is pulled while it is measured, so that the repository's link matters. */
  pulls?: boolean;
  /** Before the cool-down, and with the links open. */
  prepare(bench: Bench): Promise<void>;
  measure(bench: Bench): Promise<Measure[]>;
}

/** What a kind of scenario makes of its file. */
export interface Design {
  cases: Case[];
  figures: FigureSpec[];
  /** A first guess at one run's measuring, in seconds. */
  seconds: number;
  /** In one run, where they can be many. */
  requests?: number;
  notes?: string[];
}
