import type { Command } from 'commander';
import { DEFAULT_LOG_LINES, parseLogLines } from '../../lib/model/instance.ts';
import {
  figureText,
  MEASURE_TITLES,
  MEASURES,
  type Profile,
  type ProfileList,
  speedText,
} from '../../lib/model/profile.ts';
import { formatNames } from '../../lib/model/units.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { joinLines, report, table } from '../support/output.ts';
import { statusText } from '../support/status-text.ts';

export function statusCommands(): Command[] {
  const status = clientCommand('status', 'show services, their instances and the hosts').action(showStatus);
  const profiles = clientCommand('profiles', 'show what each build was measured to cost, on each kind of host')
    .argument('[service]', 'only its builds')
    .action(async (service: string | undefined, options: ClientOptions) => {
      const list = await clientOf(options).profiles(service);
      report(options, list, profilesText(list));
    });
  const logs = clientCommand('logs', 'show the last lines that an instance printed')
    .argument('<instance>', 'its ID, from `edgetide status`')
    .option('--lines <count>', 'how many lines, up to 10000', String(DEFAULT_LOG_LINES))
    .action(async (id: string, options: ClientOptions & { lines: string }) => {
      const logs = await clientOf(options).logs(id, parseLogLines(options.lines));
      report(options, logs, logs.log.trimEnd());
    });
  return [status, profiles, logs];
}

async function showStatus(options: ClientOptions): Promise<void> {
  const status = await clientOf(options).status();
  report(options, status, statusText(status));
}

function profileRow({ usedBy, measuredAs, runtime, kind, figures }: Profile): string[] {
  const cells = MEASURES.map((measure) => {
    const figure = figures[measure];
    return figure ? `${figureText(measure, figure.median)} (${figure.samples})` : '-';
  });
  return [formatNames(usedBy, 1) || `once ${measuredAs}`, runtime, kind, ...cells];
}

function profilesText({ profiles, unmeasured, hosts }: ProfileList): string {
  const heading = ['BUILD', 'RUNTIME', 'KIND OF HOST', ...MEASURES.map((each) => MEASURE_TITLES[each].toUpperCase())];
  const speeds = hosts.flatMap(({ name, pullSpeed }) => (pullSpeed ? `${name} ${speedText(pullSpeed)}` : []));
  const lines = [
    profiles.length > 0
      ? `${table([heading, ...profiles.map(profileRow)])}\n\nEach is the median of the latest samples, whose number is in brackets.`
      : 'No profiles yet. They are learned from every instance that starts.',
    unmeasured.length > 0 && `Not measured yet: ${unmeasured.join(', ')}`,
    speeds.length > 0 && `Pull speeds: ${speeds.join(', ')}`,
  ];
  return joinLines(lines);
}
