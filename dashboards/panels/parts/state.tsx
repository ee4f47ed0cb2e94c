import './state.css';
import type { ComponentChildren, VNode } from 'preact';
import type { Instance } from '../../../lib/model/instance.ts';
import { type Stage, stageOf } from '../../../lib/model/stage.ts';

/** A stage's colour and pattern, beside its name. */
export function StageBadge({ stage }: { stage: Stage }): VNode {
  return (
    <span class="et-stage">
      <i class={`et-fill-${stage}`} />
      {stage}
    </span>
  );
}

export function StateBadge({ instance }: { instance: Pick<Instance, 'state' | 'phase'> }): VNode {
  return <StageBadge stage={stageOf(instance)} />;
}

/** For any other state. Each tone has a sign as well as a colour. */
export function Badge(props: { tone: 'good' | 'info' | 'warning' | 'danger'; children: ComponentChildren }): VNode {
  return <span class={`et-badge et-${props.tone}`}>{props.children}</span>;
}
