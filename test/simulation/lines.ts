import type { Orchestrator } from './orchestrator.ts';
import { SERVICES } from './owner.ts';
import type { World } from './world.ts';

// A failed instance had its line as it failed, so its removal needs none.
const KINDS_FOR = { ready: ['start', 'resume'], warm: ['warm', 'pause'], gone: ['stop', 'fail'] };
const ENDS = ['stop', 'fail', 'vanish'];

/** A command is sent only once its line is stored, with the plan's cause. */
export function checkOrderHasLine({ trace }: World, orchestrator: Orchestrator, id: string, goal: string): void {
  const { actions } = orchestrator.historyOf(id.split('-')[0]);
  const line = actions.find((each) => each.id === id && KINDS_FOR[goal].includes(each.kind));
  if (line) trace.count(`line for ${line.kind}`);
  const isExplained = line?.kind === 'fail' || (line?.cause && !/Another orchestrator|undefined/.test(line.cause));
  if (!isExplained) trace.violate('lines', `${orchestrator.name} orders ${id} ${goal}, with the line ${line?.cause}.`);
}

/** Every bar on every orchestrator's timeline has a line, and one for its end if it has ended. */
export function checkBarsHaveLines({ orchestrators, trace }: World): void {
  for (const orchestrator of orchestrators) {
    for (const { actions, spans } of SERVICES.map((service) => orchestrator.historyOf(service))) {
      for (const [id, life] of Map.groupBy(spans, (span) => span.id)) {
        const own = actions.filter((action) => action.id === id);
        const hasStart = own.some(({ time }) => life.every(({ from }) => time <= from));
        const hasEnd = life.some(({ to }) => to === null) || own.some(({ kind }) => ENDS.includes(kind));
        trace.count('bar judged');
        if (!hasStart || !hasEnd)
          trace.violate('lines', `${orchestrator.name} has no line for the ${hasStart ? 'end' : 'start'} of ${id}.`);
      }
    }
  }
}
