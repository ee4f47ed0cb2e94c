import type { VNode } from 'preact';
import { useChoice } from '../shell/choice.ts';

let lastShown: string | undefined;

/** The chosen service if it is among `names`. Or else the first, which stays when another is added before it. */
export function useService(names: readonly string[]): string | undefined {
  const [chosen] = useChoice('service');
  if (names.length === 0) return undefined;
  lastShown = [chosen, lastShown].find((name) => name && names.includes(name)) ?? names[0];
  return lastShown;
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
