import { DEFAULT_TARGET } from '../../../evaluation/backtest/hpa.ts';
import { lateShare } from '../../../evaluation/backtest/requests/figures.ts';
import { hpaScaler, playPeer } from '../../../evaluation/backtest/requests/peers.ts';
import type { Requests, SimulatedHost } from '../../../evaluation/backtest/requests/simulation.ts';
import { costAt, unbeaten } from '../../../evaluation/backtest/result.ts';

// At the highest target the HPA hardly leaves its minimum. `step` is the ratio to which a target is found.
const TARGET = { least: 0.02, most: 20, step: 1.03 };
/** Every minimum is tried up to 20, and then steps of a tenth or less. */
const nextMinimum = (min: number): number => min + Math.max(Math.floor(min / 10), 1);

export interface Tuned {
  /** The mean count at the late share that was asked for or, if no setting reaches that, at the least late one. */
  instances: number;
  isReached: boolean;
  /** The nearest setting that reaches the share, or else the least late one, with its own late share. */
  setting: { target: number; min: number; unserved: number };
}

type Trial = Tuned['setting'] & { cost: number };

/** Steps ever further from `from` until the answer changes, and then halves the gap. Returns the last safe target. */
function boldestTarget(from: number, isSafe: (target: number) => boolean, isHopeless: () => boolean): number {
  let [safe, bold] = isSafe(from) ? [from, Infinity] : [0, from];
  for (let step = TARGET.step; bold / safe > TARGET.step * 1.001; step *= step) {
    if (safe >= TARGET.most || bold <= TARGET.least || (safe === 0 && isHopeless())) break;
    const outward = safe === 0 ? Math.max(bold / step, TARGET.least) : Math.min(safe * step, TARGET.most);
    const target = bold / safe === Infinity ? outward : Math.sqrt(safe * bold);
    if (isSafe(target)) safe = target;
    else bold = target;
  }
  return safe || from;
}

/** Finds, for each minimum, the target at which the HPA is just that late, and interpolates between the best. */
export function tunedHpa(requests: Requests, host: SimulatedHost, late: number): Tuned {
  const tried: Trial[] = [];
  let cheapest = Infinity;
  function isSafe(target: number, min: number): boolean {
    const { waits, instanceMs } = playPeer(requests, host, hpaScaler(host, target, min));
    const trial = { target, min, unserved: lateShare(waits), cost: instanceMs / (host.until - host.scoredFrom) };
    tried.push(trial);
    if (trial.unserved <= late) cheapest = Math.min(cheapest, trial.cost);
    return trial.unserved <= late;
  }
  // A setting that is too late, and well dearer than the best, will not win at a lower target.
  const isHopeless = (): boolean => Number(tried.at(-1)?.cost) > 1.1 * cheapest;
  // A minimum costs at least itself.
  for (let min = 1, target = DEFAULT_TARGET; min < cheapest && min <= host.max; min = nextMinimum(min)) {
    target = boldestTarget(target, (each) => isSafe(each, min), isHopeless);
    // On level load the best HPA is one that stays at its minimum, which a search from a usual target may not reach.
    if (min > 0.75 * cheapest) isSafe(TARGET.most, min);
  }
  const frontier = unbeaten(tried);
  const setting = frontier.find(({ unserved }) => unserved <= late) ?? frontier.at(-1);
  if (!setting) throw new Error('The HPA was tried at no setting.');
  return { instances: costAt(frontier, late) ?? setting.cost, isReached: setting.unserved <= late, setting };
}
