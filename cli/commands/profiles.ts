import type { Command } from 'commander';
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

export function profilesCommand(): Command {
  return clientCommand('profiles', 'show what each build was measured to cost, on each kind of host')
    .argument('[service]', 'only its builds')
    .action(async (service: string | undefined, options: ClientOptions) => {
      const list = await clientOf(options).profiles(service);
      report(options, list, profilesText(list));
    });
}

function rowOf({ usedBy, measuredAs, runtime, kind, figures }: Profile): string[] {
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
      ? `${table([heading, ...profiles.map(rowOf)])}\n\nEach is the median of the latest samples, whose number is in brackets.`
      : 'No profiles yet. They are learned from every instance that starts.',
    unmeasured.length > 0 && `Not measured yet: ${unmeasured.join(', ')}`,
    speeds.length > 0 && `Pull speeds: ${speeds.join(', ')}`,
  ];
  return joinLines(lines);
}
