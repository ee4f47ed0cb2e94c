import type { FollowerStatus } from './name-servers.ts';

/** What is wrong with another name server, with the remedy. One that was stopped is still in the NS records. */
export function followerTrouble({ name, kind, state, missed, withheld }: FollowerStatus): string | undefined {
  if (state === 'live' && !withheld) return undefined;
  const subject = kind === 'dns' ? `The name server ${name}` : `The name server of the orchestrator ${name}`;
  if (state === 'live') {
    const remedy = kind === 'dns' ? ' If those are gone for good, stop it, delete its table.json and start it.' : '';
    return `${subject} keeps an earlier table, which has names that this orchestrator lacks.${remedy}`;
  }
  const forget = `or if it is gone for good, run \`edgetide dns forget ${name}\`.`;
  if (state === 'stopped') return `${subject} has stopped. Start it, ${forget}`;
  const effect = missed ? 'Its lookups go uncounted, and it may give old addresses.' : 'It may give old addresses.';
  return `${subject} is silent. ${effect} Look at its log, ${forget}`;
}
