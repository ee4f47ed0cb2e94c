import type { PullAheadStatus } from '../../lib/model/pull-ahead.ts';

const MOST_NAMES = 3;

function namesOf(hosts: string[]): string {
  const others = hosts.length - MOST_NAMES;
  return hosts.slice(0, MOST_NAMES).join(', ') + (others > 0 ? ` and ${others} more` : '');
}

export function pullAheadLines({ hosts, held, pulling, failed, failures }: PullAheadStatus): string[] {
  const counts = [
    `Image on ${held} of ${hosts} ${hosts === 1 ? 'host' : 'hosts'}`,
    pulling > 0 && `${pulling} pulling`,
    failed > 0 && `${failed} failing`,
  ];
  const reasons = failures.map((failure) => `Not on ${namesOf(failure.hosts)}: ${failure.reason}`);
  return [counts.filter(Boolean).join(', '), ...reasons];
}
