import type { VNode } from 'preact';
import { NO_HOST_TEXT } from '../../../lib/model/status-text.ts';
import { Notice, Prose } from './index.tsx';

export function NoHosts(): VNode {
  return (
    <Notice>
      <Prose text={NO_HOST_TEXT} />
    </Notice>
  );
}
