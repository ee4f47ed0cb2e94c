import type { Rollout } from './rollout.ts';

export function rolloutText({ from, to, revision, state, share, reason }: Rollout): string {
  const next = from === to ? `revision ${revision} of ${to}` : to;
  const change = from === to ? `rollout of ${next}` : `swap from ${from} to ${to}`;
  if (state === 'running') return `The ${change} is running: ${next} has ${Math.round(share * 100)}% of the traffic.`;
  return [`The ${change} ${state === 'done' ? 'is done' : 'was rolled back'}.`, reason].filter(Boolean).join(' ');
}
