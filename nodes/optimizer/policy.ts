import { nameSchema, numberBetween, wholeNumber } from '../../model/fields.ts';
import { MOST_REPLICAS } from '../../model/service.ts';
import { validate } from '../../model/validate.ts';
import { DEFAULT_DAMPING } from '../../optimizer/damping.ts';
import { DEFAULT_GOAL } from '../../optimizer/goal.ts';
import type { Policy } from '../../optimizer/size.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';

export function policyOf(form: Form): Policy {
  const policy: Policy = {
    goal: formNumber(form.goal, DEFAULT_GOAL * 100, numberBetween(0.001, 50), 'The goal') / 100,
  };
  if (form.damping !== false) {
    policy.damping = {
      holdSeconds: formNumber(form.hold, DEFAULT_DAMPING.holdSeconds, numberBetween(0, 86_400), 'The hold time'),
      margin: formNumber(form.margin, DEFAULT_DAMPING.margin * 100, numberBetween(0, 100), 'The margin') / 100,
    };
  }
  if (filled(form.coreHost) !== undefined) {
    const subject = { name: 'The core host', remedy: 'Give a name from `edgetide host ls`.' };
    policy.core = {
      host: validate(nameSchema, filled(form.coreHost), subject),
      count: formNumber(form.coreCount, 1, wholeNumber(1, MOST_REPLICAS), 'The base count'),
    };
  }
  return policy;
}
