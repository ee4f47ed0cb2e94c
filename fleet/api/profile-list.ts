import { MEASURES, type Profile, type ProfileList } from '../../lib/model/profile.ts';
import { figureOf, kindOfHost, profileKeyOf, type State, specOfBuild } from '../state/index.ts';

/** With `service`, only the profiles of what its builds run, whoever measured them. */
export function listProfiles(state: State, service?: string): ProfileList {
  const entries = service === undefined ? [...state.catalogue.services.values()] : [state.catalogue.service(service)];
  const keys = entries.flatMap((entry) =>
    Object.keys(entry.service.builds).map((build) => profileKeyOf(specOfBuild(entry, build))),
  );
  const users = Map.groupBy(keys, ({ program }) => program);
  const records = state.profiles.all().filter(({ program }) => service === undefined || users.has(program));
  const programs = new Set(records.map(({ program }) => program));
  const setups = new Set(records.map(({ program, setup }) => program + setup));

  const profiles = records.map(({ program, setup, runtime, runs, kind, measuredAs, updatedAt, samples }): Profile => {
    const served = users.get(program)?.filter((each) => each.setup === setup || !setups.has(program + each.setup));
    const usedBy = served?.map((each) => each.measuredAs).sort() ?? [];
    const figures = Object.fromEntries(MEASURES.map((measure) => [measure, figureOf(samples[measure])]));
    return { runtime, runs, kind, measuredAs, usedBy, updatedAt, figures };
  });
  const order = ({ usedBy, measuredAs, kind }: Profile): string => `${usedBy[0] ?? `~${measuredAs}`} ${kind}`;
  return {
    profiles: profiles
      .filter(({ usedBy }) => service === undefined || usedBy.length > 0)
      .sort((a, b) => (order(a) < order(b) ? -1 : 1)),
    unmeasured: keys.filter(({ program }) => !programs.has(program)).map(({ measuredAs }) => measuredAs),
    hosts: state.hosts
      .all()
      .map(({ name, info }) => ({ name, kind: info && kindOfHost(info), pullSpeed: state.hostNotes.speed(name) })),
  };
}
