import { isDeepStrictEqual } from 'node:util';
import type { Account, Accounts } from './accounts.ts';

/** Applies to `theirs` what has changed from `base` to `ours`. Where both changed one account, a removal wins, or else ours. */
export function mergeAccounts(base: Accounts, ours: Accounts, theirs: Accounts): Accounts {
  return {
    users: mergeList(base.users, ours.users, theirs.users),
    tokens: mergeList(base.tokens, ours.tokens, theirs.tokens),
    // A login that either side has turned on stays on.
    ...(ours.withoutLogin && theirs.withoutLogin && { withoutLogin: true }),
  };
}

function mergeList(...lists: [Account[], Account[], Account[]]): Account[] {
  const names = new Set([...lists[2], ...lists[1]].map(({ name }) => name));
  return [...names].flatMap((name) => {
    const [base, ours, theirs] = lists.map((list) => list.find((account) => account.name === name));
    if (isDeepStrictEqual(base, ours)) return theirs ?? [];
    return base && !theirs ? [] : (ours ?? []);
  });
}
