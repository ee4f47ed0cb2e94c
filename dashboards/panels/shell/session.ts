import { type Context, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Session } from '../../../lib/model/session.ts';

export const SessionContext: Context<Session | undefined> = createContext<Session | undefined>(undefined);

/** Returns why this user cannot change anything, or undefined if they can. */
export function useReadOnlyReason(): string | undefined {
  return useContext(SessionContext)?.mayWrite === false ? 'This login may only read.' : undefined;
}
