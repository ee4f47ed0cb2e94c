import type { VNode } from 'preact';
import { type ServiceAtSite, servedByText } from '../../../lib/model/site.ts';
import { formatCount } from '../parts/format.ts';
import { Card } from '../parts/index.tsx';
import { Rows } from '../parts/rows.tsx';

export function SitesCard({ sites }: { sites: ServiceAtSite[] }): VNode {
  return (
    <Card title="All sites">
      <Rows
        columns={['Site', 'Demand', 'Needs', 'Ready there', 'Served by']}
        items={sites}
        keyOf={({ site }) => site}
        cells={(at) => [
          at.site,
          formatCount(at.counts?.demand),
          at.wanted,
          `${at.ready} of ${at.desired}`,
          servedByText(at),
        ]}
      />
    </Card>
  );
}
