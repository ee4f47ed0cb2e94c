export interface Series {
  name: string;
  samples: number[];
}

/** One measure of us and our peers, taken in alternation in one run. Less is better, and medians are compared. */
export interface Comparison {
  measure: string;
  unit: string;
  ours: Series;
  peers: Series[];
  /** Ours is at most `ratio` times that of the peer named `to`, which may be `FASTEST_PEER`. */
  target?: { ratio: number; to: string };
  /** Ours is below each of these peers. */
  aheadOf?: string[];
  /** A limit on ours, in `unit`. */
  atMost?: number;
  /** What the figures show, a sentence each. */
  findings?: string[];
}

export const FASTEST_PEER = 'the fastest peer';

export interface BenchOptions {
  /** Samples of each contender. Each benchmark has its own default. */
  rounds?: number;
  /** The sizes that a search for a limit grows through. */
  sizes?: number[];
}

export interface Benchmark {
  run(options: BenchOptions): Promise<Comparison[]>;
}
