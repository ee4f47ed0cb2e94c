import type { VNode } from 'preact';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { ServiceAtSite } from '../../../lib/model/site.ts';
import { useChoice } from '../shell/choice.ts';

let lastShown: string | undefined;

/** The chosen site; or else the busiest, which stays when another overtakes it. Undefined without sites. */
export function useSite(service: ServiceStatus | undefined): ServiceAtSite | undefined {
  const [chosen] = useChoice('site');
  const sites = service?.sites;
  if (!sites) return undefined;
  const named = (name: string | undefined): ServiceAtSite | undefined => sites.find(({ site }) => site === name);
  const shown =
    named(chosen) ?? named(lastShown) ?? sites.toSorted((a, b) => b.wanted - a.wanted || b.ready - a.ready)[0];
  lastShown = shown?.site;
  return shown;
}

export function SitePicker({ service }: { service: ServiceStatus | undefined }): VNode | null {
  const [, choose] = useChoice('site');
  const shown = useSite(service);
  if (!shown) return null;
  return (
    <label class="et-inline">
      Site
      <select aria-label="Site" value={shown.site} onChange={(event) => choose(event.currentTarget.value)}>
        {service?.sites?.map(({ site }) => (
          <option key={site}>{site}</option>
        ))}
      </select>
    </label>
  );
}
