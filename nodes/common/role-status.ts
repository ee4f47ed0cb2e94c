import type { Authority } from '../../fleet/authority.ts';
import type { StatusLine } from './status-line.ts';

export interface RoleStatus extends Pick<StatusLine, 'show' | 'showIdle'> {
  roleChanged(): void;
}

/** Puts "standby" or "stalled" under a node whose fleet does not lead, where it would seem to wait for nothing. */
export function roleStatus(line: StatusLine, leadership: Pick<Authority, 'role'>): RoleStatus {
  let restore = (): void => undefined;
  let hasShown = false;
  const showRole = (detail?: string): void =>
    line.show(leadership.role === 'standby' ? 'grey' : 'yellow', [leadership.role, detail ?? []].flat().join(': '));
  return {
    show(fill, text, topic): void {
      hasShown = true;
      if (topic === undefined) restore = (): void => line.show(fill, text);
      if (leadership.role === 'leader' || fill === 'red') line.show(fill, text, topic);
      else showRole(text);
    },
    showIdle(text): void {
      if (hasShown) return;
      restore = (): void => line.show('grey', text);
      if (leadership.role === 'leader') line.showIdle(text);
      else showRole();
    },
    roleChanged: (): void => (leadership.role === 'leader' ? restore() : showRole()),
  };
}
