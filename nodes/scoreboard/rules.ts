import { z } from 'zod';
import type { Rules } from '../../evaluation/backtest/scoreboard.ts';
import type { Fleet } from '../../fleet/index.ts';
import { RANK_ORDERS } from '../../lib/model/comparison.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { validate } from '../../lib/model/validate.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { RANGES, within } from '../common/ranges.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';
import { policyOf } from '../optimizer/policy.ts';
import { parseCapacity } from './capacity.ts';

/** Checks the form at once, and gives the rules for a topic as its service now stands. */
export function rulesOf(form: Form, fleet: Fleet): (topic: string) => Rules {
  const policy = policyOf(form);
  const capacity = parseCapacity(filled(form.capacity));
  const orderSchema = z.enum(RANK_ORDERS, `must be ${RANK_ORDERS.join(' or ')}`);
  const subject = { name: 'What to rank by', remedy: 'Choose it in the node’s form.' };
  const order = validate(orderSchema, filled(form.order) ?? 'goal', subject);
  const warmUp = formNumber(form.warmUp, 0, within(RANGES.warmUp), 'The warm-up');
  const { goal = DEFAULT_GOAL } = policy;

  return (topic) => {
    const name = parseTopic(topic).service;
    const known = fleet.view.services.get(name)?.service;
    const service = known
      ? { name, capacity: known.capacity, replicas: known.replicas }
      : capacity && { name, capacity, replicas: { min: 1, max: MOST_REPLICAS } };
    return { sizing: service ? { service, policy } : undefined, order, goal, warmUp };
  };
}
