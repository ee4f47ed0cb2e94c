import { z } from 'zod';
import { RANK_ORDERS } from '../../backtest/scoreboard/ranking.ts';
import type { Rules } from '../../backtest/scoreboard.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { EdgetideError } from '../../model/errors.ts';
import { parseTopic } from '../../model/events.ts';
import { toNumber, wholeNumber } from '../../model/fields.ts';
import { MOST_REPLICAS } from '../../model/service.ts';
import { capacityPerInterval } from '../../model/units.ts';
import { quote, validate } from '../../model/validate.ts';
import { DEFAULT_GOAL } from '../../optimizer/goal.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';
import { policyOf } from '../optimizer/policy.ts';

function capacityOf(form: Form): number | string | undefined {
  const given = filled(form.capacity);
  if (given === undefined) return undefined;
  const capacity = Number.isNaN(toNumber(given)) ? String(given) : toNumber(given);
  const each = capacityPerInterval(capacity, 1);
  if (each > 0 && Number.isFinite(each)) return capacity;
  const remedy = 'Give the requests that one instance serves in an interval, or a rate such as 200/s.';
  throw new EdgetideError('invalid', `The capacity is ${quote(given)}.`, remedy);
}

/** Checks the form at once, and gives the rules for a topic as its service now stands. */
export function rulesOf(form: Form, fleet: Fleet): (topic: string) => Rules {
  const policy = policyOf(form);
  const capacity = capacityOf(form);
  const orderSchema = z.enum(RANK_ORDERS, `must be ${RANK_ORDERS.join(' or ')}`);
  const subject = { name: 'What to rank by', remedy: 'Choose it in the node’s form.' };
  const order = validate(orderSchema, filled(form.order) ?? 'goal', subject);
  const warmUp = formNumber(form.warmUp, 0, wholeNumber(0, 1_000_000), 'The warm-up');
  const { goal = DEFAULT_GOAL } = policy;

  return (topic) => {
    const name = parseTopic(topic).service;
    const known = fleet.store.catalogue.services.get(name)?.service;
    const service = known
      ? { name, capacity: known.capacity, replicas: known.replicas }
      : capacity && { name, capacity, replicas: { min: 1, max: MOST_REPLICAS } };
    return { sizing: service ? { service, policy } : undefined, order, goal, warmUp };
  };
}
