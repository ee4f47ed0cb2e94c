import { setImmediate as breathe } from 'node:timers/promises';
import type { NodeStorage } from '../../fleet/index.ts';
import type { Predictor } from '../../lib/forecast/predictor.ts';
import { extendSeries, type Sample, type Series, startSeries } from '../../lib/forecast/series.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { remember } from './topic.ts';

/** One predictor node's state in the fleet's store, where it is a cache of the stored demand. */
export class SeriesStore<State> {
  readonly #store: NodeStorage;
  readonly #node: string;
  readonly #predictor: Predictor<State>;
  /** By topic: what has been learned since it was last saved, and how many samples are left until it is. */
  readonly #unsaved = new Map<string, { series: Series<State>; left: number }>();
  #training: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(store: NodeStorage, node: string, predictor: Predictor<State>) {
    this.#store = store;
    this.#node = node;
    this.#predictor = predictor;
  }

  /** The stored state, caught up with the demand counted since. One at a time, since each may read weeks of it. */
  restore(topic: string, { time }: Sample): Promise<Series<State>> {
    const predictor = this.#predictor;
    const restored = this.#training.then(async () => {
      const { history } = this.#store;
      if (this.#closed) return startSeries(predictor);
      const series = history.predictorState<Series<State>>(this.#keyOf(topic)) ?? startSeries(predictor);
      const missed =
        time === undefined ? [] : history.samples(parseTopic(topic), predictor.history, series.lastTime ?? -1, time);
      const counted = missed.flatMap(({ demand: value, time, interval }) =>
        value === null ? [] : { value, time, interval },
      );
      if (counted.length > 0) await breathe();
      return extendSeries(predictor, series, counted);
    });
    this.#training = restored.catch(() => undefined);
    return restored;
  }

  save(topic: string, series: Series<State>): void {
    if (this.#closed) return;
    const { saveEvery = 1 } = this.#predictor;
    // Topics start at different points of the wait, so that a fleet's states are not all written in one round.
    const left = this.#unsaved.get(topic)?.left ?? this.#unsaved.size % saveEvery;
    if (left === 0) this.#write(topic, series);
    if (saveEvery > 1) remember(this.#unsaved, topic, { series, left: (left || saveEvery) - 1 });
  }

  forget(topic: string): void {
    this.#unsaved.delete(topic);
  }

  close(): void {
    this.#closed = true;
    for (const [topic, { series }] of this.#unsaved) this.#write(topic, series);
  }

  #write(topic: string, series: Series<State>): void {
    this.#store.record(() => this.#store.history.savePredictorState(this.#keyOf(topic), series, Date.now()));
  }

  #keyOf(topic: string): string {
    const { label, edition } = this.#predictor;
    const unit = this.#store.history.isCpu(parseTopic(topic).service) ? ['cpu'] : [];
    return JSON.stringify([this.#node, edition === undefined ? label : `${label} ${edition}`, ...unit, topic]);
  }
}
