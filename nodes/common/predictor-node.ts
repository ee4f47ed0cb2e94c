import pLimit from 'p-limit';
import type { NodeStorage } from '../../fleet/index.ts';
import { loadOver, type Predictor } from '../../lib/forecast/predictor.ts';
import { extendSeries, giveWay, type Sample, type Series, startSeries } from '../../lib/forecast/series.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';
import { type Behaviour, type Context, problemOf } from './define-node.ts';
import type { Message } from './topic.ts';
import {
  forgetReplay,
  onReplayEnd,
  stateKey,
  topicMap,
  topicOfMessage,
  topicsChanged,
  topicsTakenOver,
} from './topic.ts';

/** More samples than any predictor learns between two saves of its state. */
const SHORT_ROWS = 200;
const PAGE_ROWS = 1000;
/** Reading a saved state costs about as much as so many rows. */
const ROWS_PER_STATE = 50;

/** One predictor node's state in the fleet's store, where it is a cache of the stored demand. */
export class SeriesStore<State> {
  readonly #store: NodeStorage;
  readonly #node: string;
  readonly #predictor: Predictor<State>;
  /** By topic: what has been learned since it was last saved, and how many samples are left until it is. */
  readonly #unsaved = topicMap<{ series: Series<State>; left: number }>();
  readonly #shortQueue = pLimit(1);
  readonly #longQueue = pLimit(1);
  #rowsThisTurn = 0;
  #closed = false;

  constructor(store: NodeStorage, node: string, predictor: Predictor<State>) {
    this.#store = store;
    this.#node = node;
    this.#predictor = predictor;
  }

  /**
   * Returns the stored state, trained on the demand counted since. Topics take turns, and those that have much to
   * learn queue apart, so that weeks of one service's history do not hold up another's rounds.
   */
  async restore(topic: string, { time }: Sample): Promise<Series<State>> {
    const predictor = this.#predictor;
    const caughtUp = await this.#shortQueue(() => this.#catchUp(topic, time, SHORT_ROWS));
    return caughtUp ?? (await this.#longQueue(() => this.#catchUp(topic, time))) ?? startSeries(predictor);
  }

  /** Returns undefined if the store has closed, or if there are more than `most` samples to learn. */
  async #catchUp(topic: string, before: number | undefined, most = Infinity): Promise<Series<State> | undefined> {
    const predictor = this.#predictor;
    const { history } = this.#store;
    await this.#shareTurn(ROWS_PER_STATE);
    if (this.#closed) return undefined;
    let series = history.predictorState<Series<State>>(this.#keyOf(topic)) ?? startSeries(predictor);
    const pages: Sample[][] = [];
    for (let left = predictor.history, end = before; left > 0 && end !== undefined; ) {
      const limit = Math.min(left, PAGE_ROWS, most + 1);
      const rows = history.samples(parseTopic(topic), limit, series.lastTime ?? -1, end);
      if (rows.length > most) return undefined;
      const counted = rows.filter(({ demand }) => demand !== null);
      pages.unshift(counted.map(({ demand, time, interval }) => ({ value: Number(demand), time, interval })));
      left -= limit;
      end = rows.length === limit ? rows[0]?.time : undefined;
      await this.#shareTurn(rows.length);
      if (this.#closed) return undefined;
    }
    // A predictor that cannot skip fills its latest gaps with more care, so it must see them all at once.
    for (const page of predictor.skip ? pages : [pages.flat()]) series = await extendSeries(predictor, series, page);
    return series;
  }

  /** Yields to the event loop, once a page's worth of rows has been read. A small catch-up is not delayed at all. */
  async #shareTurn(rows: number): Promise<void> {
    this.#rowsThisTurn += rows;
    if (this.#rowsThisTurn < PAGE_ROWS) return;
    this.#rowsThisTurn = 0;
    await giveWay();
  }

  save(topic: string, series: Series<State>): void {
    if (this.#closed) return;
    const { saveEvery = 1 } = this.#predictor;
    // Topics start at different points of the wait, so that a fleet's states are not all written in one round.
    const left = this.#unsaved.get(topic)?.left ?? this.#unsaved.size % saveEvery;
    if (left === 0) this.#write(topic, series);
    if (saveEvery > 1) this.#unsaved.set(topic, { series, left: (left || saveEvery) - 1 });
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

function sampleOf({ payload, time, interval }: Message): Sample {
  const value = toNumber(payload);
  if (!(value >= 0 && Number.isFinite(value))) {
    throw new EdgetideError('invalid', `The demand is ${quote(payload)}.`, 'Send a number, 0 or more, in msg.payload.');
  }
  return typeof time === 'number' && typeof interval === 'number' ? { value, time, interval } : { value };
}

/** Runs a predictor as a node, with stored state for each topic. `stepsFor` says how many intervals to forecast. */
export function predictorBehaviour<State>(
  { id, fleet, show }: Context,
  predictor: Predictor<State>,
  stepsFor: (topic: string, interval: number | undefined) => number = () => 1,
): Omit<Behaviour, 'onInput'> & { onInput(message: Message): Promise<Message> } {
  const stored = new SeriesStore(fleet.storage, id, predictor);
  // These are promises, so that one topic's messages are learned in order even while a fit is running.
  const latest = topicMap<Promise<Series<State> | undefined>>();
  const stopListening = onReplayEnd((mark) => {
    for (const key of forgetReplay(latest, mark)) predictor.forget?.(key);
  });

  async function predict(topic: string, message: Message): Promise<Message> {
    const sample = sampleOf(message);
    const key = stateKey(topic, message);
    const before = latest.get(key) ?? Promise.resolve(undefined);
    const learning = before.then(async (series) => {
      // A replay whose time goes back has begun again.
      const rewound = message.replay && Number(sample.time) <= Number(series?.lastTime);
      const known =
        (rewound ? undefined : series) ??
        (message.replay ? startSeries(predictor) : await stored.restore(topic, sample));
      return extendSeries(predictor, known, [sample]);
    });
    const learned = learning.catch(() => before);
    latest.set(key, learned);
    const series = await learning;
    // The state is out of date if its service was seeded meanwhile.
    if (!message.replay && latest.get(key) === learned) stored.save(topic, series);

    const steps = message.replay ? 1 : stepsFor(topic, sample.interval);
    const forecast = await predictor.forecast(series.model, steps, key);
    const { training, note, spread, seasons } = forecast;
    const payload = loadOver(forecast);
    const summary = [`${topic} ${formatNumber(sample.value)} → ${formatNumber(payload)}`, note ?? seasons ?? []];
    if (!message.replay) show(note ? 'yellow' : 'green', summary.flat().join(', '), topic);
    // A spread from an earlier predictor says nothing of this forecast.
    if (!spread) delete message.spread;
    return Object.assign(
      message,
      { payload, training, note },
      spread && { spread: { ...spread, around: payload }, seasons },
    );
  }

  return {
    async onInput(message): Promise<Message> {
      const topic = topicOfMessage(message);
      // The label comes first, since a scoreboard knows an unnamed predictor by it even when it fails.
      message.predictor = predictor.label;
      return predict(topic, message).catch((error: unknown) => {
        // Noting the topic keeps the next service's forecast from hiding this fault.
        if (!message.replay) show('red', problemOf(error), topic);
        throw error;
      });
    },
    onEvent(event): void {
      for (const topic of topicsTakenOver(event, fleet)) latest.delete(topic);
      if (event.type !== 'service' || event.change === 'applied') return;
      for (const topic of topicsChanged(event, fleet)) {
        latest.delete(topic);
        stored.forget(topic);
        predictor.forget?.(topic);
      }
    },
    onClose(): void {
      stopListening();
      stored.close();
    },
  };
}
