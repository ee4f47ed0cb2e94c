import { Authority } from '../../dns-lb/authority.ts';
import { LookupCounter } from '../../dns-lb/lookup-counter.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';

/** An authority with no socket, and all that it reports. */
export function observed(table, changes = {}) {
  const counter = new LookupCounter();
  const held = [];
  const limited = { slip: 0, drop: 0 };
  const authority = new Authority(
    { ...DNS_DEFAULTS, ...changes },
    {
      counted: (lookup) => counter.add(lookup),
      held: (name) => held.push(name),
      limited: (verdict) => limited[verdict]++,
    },
  );
  const amend = (patch, now = 0) => authority.amend({ removed: [], ...patch }, now);
  amend(table);
  return { authority, amend, held, limited, counts: () => ({ ...counter.take() }) };
}
