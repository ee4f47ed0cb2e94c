import { nameSchema } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import type { Policy } from '../../lib/optimizer/size.ts';
import { RANGES, within } from '../common/ranges.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';

export function policyOf(form: Form): Policy {
  const policy: Policy = {
    goal: formNumber(form.goal, DEFAULT_GOAL * 100, within(RANGES.goal), 'The goal') / 100,
  };
  if (form.damping !== false) {
    policy.damping = {
      holdSeconds: formNumber(form.hold, DEFAULT_DAMPING.holdSeconds, within(RANGES.hold), 'The hold time'),
      margin: formNumber(form.margin, DEFAULT_DAMPING.margin * 100, within(RANGES.margin), 'The margin') / 100,
    };
  }
  if (filled(form.coreHost) !== undefined) {
    const subject = { name: 'The core host', remedy: 'Give a name from `edgetide host ls`.' };
    policy.core = {
      host: validate(nameSchema, filled(form.coreHost), subject),
      count: formNumber(form.coreCount, 1, within(RANGES.coreCount), 'The base count'),
    };
  }
  return policy;
}
