import type { StageSpan } from '../../../lib/model/timeline.ts';

/** One instance, from its first stage in the range to its last. */
export interface Life {
  id: string;
  host: string;
  build: string;
  from: number;
  /** Infinity while it lives. */
  to: number;
  spans: StageSpan[];
}

/** Groups spans by instance. `spans` must be in order of their start, and so is the result. */
export function livesOf(spans: readonly StageSpan[]): Life[] {
  const lives = new Map<string, Life>();
  for (const span of spans) {
    const { id, host, build, from } = span;
    const life = lives.get(id) ?? { id, host, build, from, to: from, spans: [] };
    life.spans.push(span);
    life.to = Math.max(life.to, span.to ?? Number.POSITIVE_INFINITY);
    lives.set(id, life);
  }
  return [...lives.values()];
}

/** Returns each host's lanes. Lives at least `gap` apart share a lane, or a day of cycles would be hundreds of rows. */
export function lanesOf(lives: readonly Life[], gap: number): [host: string, lanes: Life[][]][] {
  const hosts = new Map<string, Life[][]>();
  for (const life of lives) {
    const lanes = hosts.get(life.host) ?? [];
    const free = lanes.find((lane) => (lane.at(-1)?.to ?? 0) + gap <= life.from);
    if (free) free.push(life);
    else lanes.push([life]);
    hosts.set(life.host, lanes);
  }
  return [...hosts].sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
}
