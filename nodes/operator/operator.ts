import { type Decision, decisionSchema } from '../../lib/model/decision.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { parseSwapRequest } from '../../lib/model/rollout.ts';
import { readyCount } from '../../lib/model/status-text.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { flowDecision } from '../../lib/optimizer/override.ts';
import { onceATurn } from '../../lib/support/clock.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { isOrphan, type Message, topicOfMessage } from '../common/topic.ts';

const proposalSchema = decisionSchema.optional();

function countOf({ payload }: Message): number {
  const count = toNumber(payload);
  if (Number.isInteger(count) && count >= 0) return count;
  const remedy = 'Send a whole number in msg.payload, as the optimizer does.';
  throw new EdgetideError('invalid', `The count is ${quote(payload)}.`, remedy);
}

/** Copies a decision, since a flow may change what it is sent. */
function copyOf(decision: Decision): Decision {
  if (decision.builds) return structuredClone(decision);
  return decision.core ? { ...decision, core: { ...decision.core } } : { ...decision };
}

function operator({ fleet, show }: Context): Behaviour {
  let shown: string | undefined;

  const showProgress = onceATurn(() => {
    if (shown === undefined || !fleet.view.services.has(shown)) return;
    const { desired, instances, problem, hold, rollout } = fleet.view.status(shown);
    const ready = readyCount(instances);
    const progress = `${shown} ${ready} of ${desired} ready${hold ? `, ${hold.kind}` : ''}`;
    if (rollout?.state === 'running') show('blue', `${progress}, ${Math.round(rollout.share * 100)}% on ${rollout.to}`);
    else if (problem) show('red', `${progress}: ${problem}`);
    else show(ready === desired ? 'green' : 'blue', progress);
  });

  async function swapBy(message: Message): Promise<Message> {
    const { service: name } = parseTopic(topicOfMessage(message));
    const { rollout } = await fleet.client().swap(name, parseSwapRequest({ build: message.swap }).build);
    shown = name;
    showProgress();
    return Object.assign(message, { payload: fleet.view.status(name).desired, rollout });
  }

  return {
    idle: 'waiting for a count',
    async onInput(message): Promise<Message | undefined> {
      if (message.swap !== undefined && !message.replay) return swapBy(message);
      if (isOrphan(message, fleet)) return undefined;
      if (message.replay) return message;
      if (!fleet.leadership.leads) return undefined;
      const facts = fleet.scalingInput(topicOfMessage(message));
      const subject = { name: 'msg.decision', remedy: 'Pass it on as the optimizer made it, or delete it.' };
      const proposed = validate(proposalSchema, message.decision, subject);
      const wanted = flowDecision(countOf(message), proposed, facts, Date.now());
      const decision = await fleet.setTarget(wanted, wanted.after !== proposed?.after);
      shown = decision.service;
      showProgress();
      return Object.assign(message, { payload: decision.after, decision: copyOf(decision) });
    },
    onEvent(event): void {
      if ((event.type === 'instance' || event.type === 'rollout') && event.service === shown) showProgress();
    },
    onClose: showProgress.cancel,
  };
}

export default nodeModule('edgetide-operator', operator);
