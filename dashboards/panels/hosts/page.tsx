import './hosts.css';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Status } from '../../../lib/model/api-wire.ts';
import { formatCount } from '../parts/format.ts';
import { Card, Failure, Notice, Tile } from '../parts/index.tsx';
import { matches, Search } from '../parts/rows.tsx';
import { usePoll } from '../shell/poll.ts';
import { HostTable } from './host-table.tsx';
import { type HostView, hostViews, searchTexts } from './host-view.ts';

export function HostsPage(): VNode {
  const { data: status, error, refresh } = usePoll<Status>('/status', 2000);
  const [search, setSearch] = useState('');
  const hosts = status ? hostViews(status) : [];
  const found = hosts.filter((host) => matches(search, searchTexts(host)));
  return (
    <>
      <Failure error={error} />
      {error && status && <Notice tone="warning">These are the last figures that arrived.</Notice>}
      {!status && !error && <p class="et-muted">Loading…</p>}
      {status && hosts.length === 0 && (
        <Notice>
          There are no hosts. Add one with <code>edgetide host add user@host</code>.
        </Notice>
      )}
      {hosts.length > 0 && (
        <>
          <Totals hosts={hosts} />
          <Card title="Hosts" actions={<Search label="Find a host or service" value={search} onInput={setSearch} />}>
            {found.length > 0 ? <HostTable hosts={found} onChange={refresh} /> : <p>No host matches that.</p>}
          </Card>
        </>
      )}
    </>
  );
}

function Totals({ hosts }: { hosts: HostView[] }): VNode {
  const up = hosts.filter(({ state }) => state === 'up');
  const taking = up.filter(
    ({ draining, leaving, info }) => !draining && !leaving && !info?.runtimes.every(({ problem }) => problem),
  );
  const instances = hosts.reduce((sum, host) => sum + host.instances, 0);
  const ready = up.flatMap(({ residents }) => residents).filter(({ state }) => state === 'ready');
  return (
    <div class="et-tiles">
      <Tile label="Hosts up" note={`${taking.length} open to new instances`}>
        {up.length} of {hosts.length}
      </Tile>
      <Tile label="Instances" note={`${formatCount(ready.length)} ready`}>
        {formatCount(instances)}
      </Tile>
    </div>
  );
}
