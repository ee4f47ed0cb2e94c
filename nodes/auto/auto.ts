import { createAuto } from '../../lib/forecast/auto.ts';
import { stepsToCover } from '../../lib/forecast/predictor.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import { nodeModule } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { filled } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

/**
 * Keeps lookups that no connection followed out of the model, which would add head-room for them. They are added to the
 * forecast instead.
 */
async function withoutUnbacked(message: Message, predict: (message: Message) => Promise<Message>): Promise<Message> {
  const { payload, unbacked } = message;
  if (typeof payload !== 'number' || typeof unbacked !== 'number' || !(unbacked > 0)) return predict(message);
  const predicted = await predict(Object.assign(message, { payload: Math.max(payload - unbacked, 0) }));
  return Object.assign(predicted, { payload: Number(predicted.payload) + unbacked });
}

export default nodeModule('edgetide-auto', (context) => {
  const { form, fleet } = context;
  const timeZone = parseTimeZone(filled(form.timeZone) ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
  const stepsFor = (topic: string, interval: number = fleet.interval): number =>
    stepsToCover(fleet.view.startupSeconds(parseTopic(topic).service), interval);
  const predictor = predictorBehaviour(context, createAuto(timeZone), stepsFor);
  return { ...predictor, onInput: (message) => withoutUnbacked(message, predictor.onInput) };
});
