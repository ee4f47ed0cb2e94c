import type { ComponentChildren, VNode } from 'preact';
import {
  figureText,
  MEASURE_TITLES,
  MEASURES,
  type Profile,
  type ProfileList,
  speedText,
} from '../../../lib/model/profile.ts';
import { formatNames, plural } from '../../../lib/model/units.ts';
import { NONE } from '../parts/format.ts';
import { Card, Failure } from '../parts/index.tsx';
import { Rows, useSearch } from '../parts/rows.tsx';
import { usePoll } from '../shell/api.ts';

const MOST_NAMED = 10;

export function Profiles(): VNode {
  const { data, error } = usePoll<ProfileList>('/profiles', 10_000);
  const search = useSearch('Find a profile');
  const { profiles = [], unmeasured = [], hosts = [] } = data ?? {};
  const found = profiles.filter((each) => search.matches([...each.usedBy, each.measuredAs, each.runs, each.kind]));
  const speeds = hosts.flatMap(({ name, pullSpeed }) => (pullSpeed ? `${name} ${speedText(pullSpeed)}` : []));
  const actions = profiles.length > 0 && search.box;
  return (
    <Card title="Profiles" actions={actions}>
      <div class="et-stack">
        <Failure error={error} />
        {data && profiles.length === 0 && <p>There are none yet. They are learned from every instance that starts.</p>}
        {profiles.length > 0 && found.length === 0 && <p>No profile matches that.</p>}
        {found.length > 0 && (
          <Rows
            columns={['Build', 'Kind of host', ...MEASURES.map((measure) => MEASURE_TITLES[measure])]}
            items={found}
            keyOf={(profile) => String(profiles.indexOf(profile))}
            cells={cellsOf}
          />
        )}
        {unmeasured.length > 0 && <p class="et-muted">Not measured yet: {formatNames(unmeasured, MOST_NAMED)}.</p>}
        {speeds.length > 0 && <p class="et-muted">Pull speeds: {formatNames(speeds, MOST_NAMED)}.</p>}
      </div>
    </Card>
  );
}

function cellsOf({ usedBy, measuredAs, runtime, runs, kind, figures }: Profile): ComponentChildren[] {
  return [
    <>
      <span title={runs}>{formatNames(usedBy, MOST_NAMED) || `once ${measuredAs}`}</span> <small>{runtime}</small>
    </>,
    kind,
    ...MEASURES.map((measure) => {
      const figure = figures[measure];
      if (!figure) return NONE;
      return (
        <>
          {figureText(measure, figure.median)} <small>{plural(figure.samples, 'sample')}</small>
        </>
      );
    }),
  ];
}
