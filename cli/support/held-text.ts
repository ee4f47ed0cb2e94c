import { type Held, holdText } from '../../lib/model/hold.ts';

export function heldText({ service, desired, hold }: Held): string {
  if (!hold) return `${service} scales automatically, from ${desired}.`;
  const asleep = hold.count === 0 ? ' No lookup wakes it.' : '';
  return `${service} is ${holdText(hold)} until \`edgetide resume ${service}\`.${asleep}`;
}
