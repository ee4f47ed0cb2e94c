import type { VNode } from 'preact';
import { Notice } from './index.tsx';

export function NoHosts(): VNode {
  return (
    <Notice>
      There is no host to run anything on. Add one over SSH with <code>edgetide host add USER@HOST</code>. Or run{' '}
      <code>edgetide agent</code> on any machine, this one included, and then the <code>host add</code> line that it
      prints.
    </Notice>
  );
}
