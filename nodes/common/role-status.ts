import type { NodeStatusFill } from 'node-red';
import type { Fleet } from '../../fleet/index.ts';
import type { StatusLine } from './status-line.ts';

export interface RoleStatus extends Pick<StatusLine, 'show' | 'showIdle'> {
  roleChanged(): void;
}

/** Under a node whose fleet does not lead, and which would seem to wait for nothing, says who does or why none does. */
export function roleStatus(line: StatusLine, leadership: Fleet['leadership']): RoleStatus {
  /** The node's latest word on itself. What it said of a topic is out of date after a change of role. */
  let own: { fill: NodeStatusFill; text: string } | undefined;
  let idle = '';

  function showRole(): void {
    const { leader, problem } = leadership;
    if (leader) line.show('grey', `standby, ${leader.name} leads`);
    else line.show('yellow', problem ?? 'no leader');
  }

  return {
    show(fill, text, topic): void {
      own = topic === undefined ? { fill, text } : undefined;
      if (leadership.leads || fill === 'red') line.show(fill, text, topic);
      else showRole();
    },
    showIdle(text): void {
      idle = text;
      if (leadership.leads) line.showIdle(text);
      else if (!own) showRole();
    },
    roleChanged(): void {
      if (leadership.leads || own?.fill === 'red') line.show(own?.fill ?? 'grey', own?.text ?? idle);
      else showRole();
    },
  };
}
