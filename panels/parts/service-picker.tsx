import type { VNode } from 'preact';
import { useChoice } from '../shell/choice.ts';

/** The chosen service if it is among `names`, or else the first. */
export function useService(names: readonly string[]): string | undefined {
  const [chosen] = useChoice('service');
  return names.find((name) => name === chosen) ?? names[0];
}

export function ServicePicker({ names }: { names: readonly string[] }): VNode {
  const [, choose] = useChoice('service');
  const service = useService(names);
  return (
    <label class="et-inline">
      Service
      <select aria-label="Service" value={service} onChange={(event) => choose(event.currentTarget.value)}>
        {names.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </label>
  );
}
