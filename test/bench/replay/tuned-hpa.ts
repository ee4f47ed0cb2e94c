import { figuresOf } from '../../../evaluation/backtest/requests/figures.ts';
import { hpaScaler, playPeer } from '../../../evaluation/backtest/requests/peers.ts';
import type { Requests, SimulatedHost } from '../../../evaluation/backtest/requests/simulation.ts';
import { costAt, unbeaten } from '../../../evaluation/backtest/result.ts';

// At the highest target the HPA hardly leaves its minimum. Eight halvings find the target to within about 3%.
const TARGET = { least: 0.02, most: 20, halvings: 8 };
/** Every minimum is tried up to 20, and then steps of a tenth or less. */
const nextMinimum = (min: number): number => min + Math.max(Math.floor(min / 10), 1);

export interface Tuned {
  /** The mean count at the late share that was asked for or, if no setting reaches that, at the least late one. */
  instances: number;
  isReached: boolean;
  /** The nearest setting that reaches the share, or else the least late one, with its own late share. */
  setting: { target: number; min: number; unserved: number };
}

/** Finds, for each minimum, the target at which the HPA is just that late, and interpolates between the best. */
export function tunedHpa(requests: Requests, host: SimulatedHost, late: number): Tuned {
  const tried: (Tuned['setting'] & { cost: number })[] = [];
  let cheapest = Infinity;
  // A minimum costs at least itself.
  for (let min = 1; min < cheapest && min <= host.max; min = nextMinimum(min)) {
    let [safe, bold] = [TARGET.least, TARGET.most];
    for (let halving = 0; halving < TARGET.halvings; halving++) {
      const target = Math.sqrt(safe * bold);
      const figures = figuresOf(playPeer(requests, host, hpaScaler(host, target, min)), host);
      tried.push({ target, min, unserved: figures.late, cost: figures.instances });
      if (figures.late > late) bold = target;
      else [safe, cheapest] = [target, Math.min(cheapest, figures.instances)];
    }
  }
  const frontier = unbeaten(tried);
  const setting = frontier.find(({ unserved }) => unserved <= late) ?? frontier.at(-1);
  if (!setting) throw new Error('The HPA was tried at no setting.');
  return { instances: costAt(frontier, late) ?? setting.cost, isReached: setting.unserved <= late, setting };
}
