import { median } from 'simple-statistics';
import { type Comparison, FASTEST_PEER, type Series } from '../comparison.ts';

export interface Summary extends Series {
  median: number;
  least: number;
  most: number;
}

export interface PeerSummary extends Summary {
  /** Our median over this peer's. */
  ratio: number;
}

export interface Check {
  target: string;
  figure: number;
  met: boolean;
}

export interface Verdict {
  measure: string;
  unit: string;
  ours: Summary;
  peers: PeerSummary[];
  checks: Check[];
  findings?: string[];
}

export function judge({ measure, unit, target, aheadOf = [], atMost, findings, ...series }: Comparison): Verdict {
  const ours = summarise(series.ours, measure);
  const peers = series.peers
    .map((peer) => summarise(peer, measure))
    .map((peer) => ({ ...peer, ratio: ours.median / peer.median }));
  const checks: Check[] = [];
  if (target) {
    const { name, ratio } = findPeer(peers, target.to, measure);
    checks.push({ target: `at most ${target.ratio} times ${name}`, figure: ratio, met: ratio <= target.ratio });
  }
  for (const { name, ratio } of aheadOf.map((peer) => findPeer(peers, peer, measure))) {
    checks.push({ target: `ahead of ${name}`, figure: ratio, met: ratio < 1 });
  }
  if (atMost !== undefined) {
    checks.push({ target: `at most ${atMost} ${unit}`, figure: ours.median, met: ours.median <= atMost });
  }
  return { measure, unit, ours, peers, checks, findings };
}

function summarise({ name, samples }: Series, measure: string): Summary {
  if (samples.length === 0) throw new Error(`${name} has no sample of "${measure}".`);
  if (!samples.every(Number.isFinite)) throw new Error(`${name} has a sample of "${measure}" that is no number.`);
  return { name, samples, median: median(samples), least: Math.min(...samples), most: Math.max(...samples) };
}

function findPeer(peers: PeerSummary[], wanted: string, measure: string): PeerSummary {
  const fastestFirst = peers.toSorted((a, b) => a.median - b.median);
  const peer = fastestFirst.find(({ name }) => wanted === FASTEST_PEER || name === wanted);
  if (!peer) throw new Error(`The target of "${measure}" refers to ${wanted}, which did not run.`);
  return peer;
}
