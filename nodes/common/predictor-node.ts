import type { Predictor } from '../../lib/forecast/predictor.ts';
import { loadOver } from '../../lib/forecast/predictor.ts';
import { extendSeries, type Sample, type Series, startSeries } from '../../lib/forecast/series.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';
import type { Behaviour, Context } from './define-node.ts';
import { onReplayEnd } from './replays.ts';
import { SeriesStore } from './series-store.ts';
import type { Message } from './topic.ts';
import { forgetReplay, remember, stateKey, topicOfMessage, topicsChanged, topicsTakenOver } from './topic.ts';

function sampleOf({ payload, time, interval }: Message): Sample {
  const value = toNumber(payload);
  if (!(value >= 0 && Number.isFinite(value))) {
    throw new EdgetideError('invalid', `The demand is ${quote(payload)}.`, 'Send a number, 0 or more, in msg.payload.');
  }
  return typeof time === 'number' && typeof interval === 'number' ? { value, time, interval } : { value };
}

/** Gives any predictor its state per topic, kept through redeploys and restarts. `stepsFor` is how far it looks. */
export function predictorBehaviour<State>(
  { id, fleet, show }: Context,
  predictor: Predictor<State>,
  stepsFor: (topic: string, interval: number | undefined) => number = () => 1,
): Omit<Behaviour, 'onInput'> & { onInput(message: Message): Promise<Message> } {
  const stored = new SeriesStore(fleet.storage, id, predictor);
  // Promises, so that one topic's messages are learned in order even while a fit is running.
  const latest = new Map<string, Promise<Series<State> | undefined>>();
  const stopListening = onReplayEnd((mark) => {
    for (const key of forgetReplay(latest, mark)) predictor.forget?.(key);
  });

  async function onInput(message: Message): Promise<Message> {
    const topic = topicOfMessage(message);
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
    remember(latest, key, learned);
    const series = await learning;
    // It is no longer the latest if its service was seeded meanwhile.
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
      { payload, predictor: predictor.label, training, note },
      spread && { spread: { ...spread, around: payload }, seasons },
    );
  }

  return {
    onInput,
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
