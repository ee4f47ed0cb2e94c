import type { LeadershipStatus } from './leadership.ts';

/** Who leads and who stands by, as one orchestrator sees it. */
export function leadershipText({ role, self, leader, epoch, orchestrators }: LeadershipStatus): string {
  if (role === 'stalled' && leader)
    return `This is ${self.name}, which cannot stand by. ${leader.name} leads, at ${leader.url}.`;
  if (role === 'stalled') return `This is ${self.name}, which knows of no leader.`;
  const term = epoch === undefined ? '' : ` in epoch ${epoch}`;
  if (role === 'standby') return `This is ${self.name}, a standby. ${leader?.name} leads${term}, at ${leader?.url}.`;
  const others = orchestrators.map(({ name }) => name).filter((name) => name !== self.name);
  return `This is ${self.name}, which leads${term}. ${others.length > 0 ? `Standing by: ${others.join(', ')}.` : 'It has no standby.'}`;
}
