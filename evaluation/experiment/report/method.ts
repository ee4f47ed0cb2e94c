import { stringify } from 'yaml';
import { formatSize } from '../../../lib/model/units.ts';
import { formatNumber } from '../../backtest/report/chart/format.ts';
import { type Content, tag } from '../../backtest/report/chart/markup.ts';
import { headingOf } from '../results/quantities.ts';
import type { Summary } from '../results/summary.ts';
import { table } from './table.ts';

export function method({ seed, versions, hosts, images, scenario, quantities }: Summary): Content {
  const hostRows = hosts.map(({ name, architecture, cpus, memory, runtimes, version }) => [
    name,
    `${architecture}, ${cpus} CPU, ${formatSize(memory)}`,
    runtimes.join(', '),
    version ?? '',
  ]);
  const imageRows = images.map(({ build, size, reference, bytes }) => [
    build,
    String(size),
    bytes === undefined ? '' : formatNumber(bytes / 1e6),
    reference,
  ]);
  return [
    tag('h2', {}, 'Method and provenance'),
    tag(
      'p',
      {},
      'Each run gives one value for each point, and statistics are taken over those values. ',
      'Warm-ups and failed runs are in samples.csv, but in no statistic. ',
      'An interval is the 95% confidence interval of the mean, by Student’s t; a single run has none. ',
      'A box spans the quartiles, and its whiskers reach the furthest runs within 1.5 times its height.',
    ),
    tag('p', {}, `Seed: ${seed}.`),
    table('facts', ['Software', 'Version'], Object.entries(versions)),
    table('facts', ['Host', 'Machine', 'Runtimes', 'Agent'], hostRows),
    table('facts', ['Build', headingOf(['size'], quantities), 'Image (MB)', 'Reference'], imageRows),
    tag('h3', {}, 'Scenario'),
    tag('pre', {}, stringify(scenario, { aliasDuplicateObjects: false })),
  ];
}
