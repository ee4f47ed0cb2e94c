import type { Predictor } from '../../forecast/predictor.ts';
import { extendSeries, type Sample, type Series, startSeries } from '../../forecast/series.ts';
import { EdgetideError } from '../../model/errors.ts';
import { parseTopic } from '../../model/events.ts';
import { toNumber } from '../../model/fields.ts';
import { formatNumber } from '../../model/units.ts';
import { quote } from '../../model/validate.ts';
import type { Behaviour, Context, Message } from './define-node.ts';
import { remember, stateKey, topicOfMessage } from './topic.ts';

function sampleOf({ payload, time, interval }: Message): Sample {
  const value = toNumber(payload);
  if (!(value >= 0 && Number.isFinite(value))) {
    throw new EdgetideError('invalid', `The demand is ${quote(payload)}.`, 'Send a number, 0 or more, in msg.payload.');
  }
  return typeof time === 'number' && typeof interval === 'number' ? { value, time, interval } : { value };
}

/** Gives any predictor its state per topic, kept through redeploys and restarts. */
export function predictorBehaviour<State>({ id, fleet, show }: Context, predictor: Predictor<State>): Behaviour {
  const { history } = fleet.store;
  const storeKey = (topic: string): string => JSON.stringify([id, predictor.label, topic]);
  // Promises, so that one topic's messages are learned in order even while a fit is running.
  const latest = new Map<string, Promise<Series<State> | undefined>>();
  let closed = false;

  /** The stored state, caught up with the demand that the fleet has counted since. */
  function restore(topic: string, { time }: Sample): Promise<Series<State>> {
    const series = history.predictorState<Series<State>>(storeKey(topic)) ?? startSeries(predictor);
    const missed =
      time === undefined ? [] : history.samples(parseTopic(topic), predictor.history, series.lastTime ?? -1, time);
    const counted = missed.flatMap(({ demand, time, interval }) =>
      demand === null ? [] : { value: demand, time, interval },
    );
    return extendSeries(predictor, series, counted);
  }

  async function onInput(message: Message): Promise<Message> {
    const topic = topicOfMessage(message);
    const sample = sampleOf(message);
    const key = stateKey(topic, message);
    const before = latest.get(key) ?? Promise.resolve(undefined);
    const learning = before.then(async (series) => {
      // A replay whose time goes back has begun again.
      const rewound = message.replay && Number(sample.time) <= Number(series?.lastTime);
      const known =
        (rewound ? undefined : series) ?? (message.replay ? startSeries(predictor) : await restore(topic, sample));
      return extendSeries(predictor, known, [sample]);
    });
    remember(
      latest,
      key,
      learning.catch(() => before),
    );
    const series = await learning;
    if (!message.replay && !closed)
      fleet.store.record(() => history.savePredictorState(storeKey(topic), series, Date.now()));

    const { values, training, note } = await predictor.forecast(series.model, 1);
    const [payload = sample.value] = values;
    const summary = `${topic} ${formatNumber(sample.value)} → ${formatNumber(payload)}`;
    if (!message.replay) show(note ? 'yellow' : 'green', note ? `${summary}, ${note}` : summary);
    return Object.assign(message, { payload, predictor: predictor.label, training, note });
  }

  return {
    onInput,
    onClose(): void {
      closed = true;
    },
  };
}
