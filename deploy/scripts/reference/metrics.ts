import ts from 'typescript';
import { declaredMetrics } from '../../../fleet/api/index.ts';
import { commentOn, declarationOf, membersOf } from './doc-comments.ts';
import { page, table } from './markdown.ts';

interface Metric {
  name: string;
  type: string;
  help: string;
  labelNames: string[];
}

const codes = (names: readonly string[]): string => names.map((name) => `\`${name}\``).join(', ');

function metricRows(): string[][] {
  // prom-client refuses a metric without help, and its types leave out the labels.
  const metrics = declaredMetrics().getMetricsAsArray() as unknown as Metric[];
  return metrics
    .filter(({ name }) => name.startsWith('edgetide_'))
    .map(({ name, type, labelNames, help }) => [codes([name]), type, codes(labelNames), help]);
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
