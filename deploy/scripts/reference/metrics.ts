import ts from 'typescript';
import { declaredMetrics } from '../../../fleet/api/index.ts';
import { commentOn, declarationOf, membersOf } from './doc-comments.ts';
import { page, table } from './markdown.ts';

const codes = (names: readonly string[]): string => names.map((name) => `\`${name}\``).join(', ');

function metricRows(): string[][] {
  return declaredMetrics().map(({ name, type, labels, help }) => [codes([name]), type, codes(labels), help]);
}

function eventRow({ name, type }: ts.PropertySignature): string[] {
  const fields = type?.getText().match(/(?<=')\w+(?=')/g) ?? [];
  return [codes([(name as ts.Identifier).text]), codes(fields), commentOn(name.parent)];
}

export function metricsPage(): string {
  const events = declarationOf('cli/log/events.ts', 'LogEvents');
  return page('Metrics and logs', 'fleet/api/metrics/ and cli/log/events.ts', [
    '## Metrics',
    commentOn(declarationOf('fleet/api/metrics/metrics.ts', 'declaredMetrics')),
    table(['Metric', 'Type', 'Labels', 'Meaning'], metricRows()),
    '## Logs',
    commentOn(events),
    '### Log events',
    table(['`event`', 'Further fields', 'Meaning'], membersOf(events).filter(ts.isPropertySignature).map(eventRow)),
  ]);
}
