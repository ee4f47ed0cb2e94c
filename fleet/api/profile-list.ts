import { MEASURES, type Profile, type ProfileList } from '../../lib/model/profile.ts';
import type { Fleet } from '../index.ts';
import { kindOfHost, subjectOf } from '../state/profile-keys.ts';
import { figureOf } from '../state/profiles.ts';
import { specOfBuild } from '../state/specs.ts';

/** With `service`, only the profiles of what its builds run, whoever measured them. */
export function listProfiles(fleet: Fleet, service?: string): ProfileList {
  const { ledger, notes } = fleet.profiles;
  const entries = service === undefined ? [...fleet.store.catalogue.services.values()] : [fleet.service(service)];
  const subjects = entries.flatMap((entry) =>
    Object.keys(entry.service.builds).map((build) => subjectOf(specOfBuild(entry, build))),
  );
  const users = Map.groupBy(subjects, ({ program }) => program);
  const records = ledger.all().filter(({ program }) => service === undefined || users.has(program));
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
    unmeasured: subjects.filter(({ program }) => !programs.has(program)).map(({ measuredAs }) => measuredAs),
    hosts: fleet.hosts
      .all()
      .map(({ name, info }) => ({ name, kind: info && kindOfHost(info), pullSpeed: notes.speed(name) })),
  };
}
