import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import type { Entry } from './entry.ts';
import { goneEntry, instanceEntry } from './instance-entry.ts';

/** An agent also reports each step of a download and each command, so an entry that repeats is only for debugging. */
export function agentEntries(): (event: AgentEvent) => Entry | undefined {
  const lastSaid = new Map<string, string>();
  return (event) => {
    if (event.type === 'gone') {
      lastSaid.delete(event.id);
      return goneEntry({ id: event.id });
    }
    if (event.type !== 'instance') return undefined;
    const entry = instanceEntry(event.instance);
    const isRepeat = lastSaid.get(event.instance.id) === entry.msg;
    lastSaid.set(event.instance.id, entry.msg);
    return isRepeat ? { ...entry, level: 'debug' } : entry;
  };
}
